"""The numbers of the default policy. docs/benchmarks.md shows what each rule saves."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """A benchmark varies one by giving `ModelBasedSampler` a changed copy."""

    # A global step counts a gain from so many deviations of the noise below the best result. This
    # is the ξ of expected improvement (Jones, 2001), in the problem's own units.
    noise_margin: float = 0.7
    # The margin without noise, as a share of the values' deviation. Smaller gains are left to the
    # trust region, so that global steps go on exploring once an optimum is polished.
    least_margin: float = 0.003
    # It widens the spread by this factor, since one fit's hyperparameters leave out their own
    # uncertainty (den Hertog et al., 2006).
    widening: float = 1.25
    # Below this log expected improvement, about 1e-8 of the values' deviation, it goes where the
    # variance is greatest instead. The log is then so steep that it outweighs any risk of failure.
    least_log_improvement: float = -18
    # Trust-region steps pay in a smooth basin. They wait until the noise is below this share of
    # the values' deviation, and for so many results, since fewer cannot show their noise.
    low_noise: float = 0.08
    least_results: int = 10
    # They need not wait if the best result leads the median by so many median absolute deviations.
    # That is eight standard deviations, which noise does not reach.
    narrow_well: float = 12
    # Nor do they wait beyond so many results. A rough or ill-conditioned function passes for noise
    # in the global model, and global steps then stall. Up to here, waiting pays on real problems.
    longest_wait: float = 50
    # A trust region learns from so many results for each coefficient of a plane, and reaches this
    # share of the way to the farthest of the nearest d + 1.
    neighbours: int = 6
    reach: float = 0.5
    # The kind of step changes after one that gains less than this share of the best result's lead
    # over those d + 1: the sufficient decrease of trust-region methods.
    sufficient_gain: float = 0.01
    # The search has stalled after so many times d + 1 steps without a new best.
    patience: float = 2
    # With `cost_aware`, a gain is divided by this power of the predicted seconds: halfway between
    # ignoring them and gain per second (Snoek et al., 2012; Lee et al., 2020).
    cost_power: float = 0.5

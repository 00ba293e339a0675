"""Ask and tell: the record of a run, the loop around it, and three ways to propose."""

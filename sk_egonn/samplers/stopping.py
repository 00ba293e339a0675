def stopping_rule(seen, number):
    return None

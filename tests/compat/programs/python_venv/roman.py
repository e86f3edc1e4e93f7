def roman(number):
    """
    >>> roman(14)
    'XIV'
    """
    text = ""
    for value, letters in (10, "X"), (9, "IX"), (5, "V"), (4, "IV"), (1, "I"):
        count, number = divmod(number, value)
        text += letters * count
    return text

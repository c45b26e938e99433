"""All that one compilation has declared."""


class Unit:
    pass

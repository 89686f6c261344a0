from shops.cache import cached


class Function:
    """A cached function with no arguments, which counts its loads."""

    def __init__(self, work, **options):
        self.loads = 0

        @cached(**options)
        def function():
            self.loads += 1
            return work()

        self.get = function

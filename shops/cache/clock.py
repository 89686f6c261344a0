import time
from functools import partial

# Leases and time-outs need real time. Tools that stop the clock in tests replace time.monotonic.
monotonic = partial(time.clock_gettime, time.CLOCK_MONOTONIC)

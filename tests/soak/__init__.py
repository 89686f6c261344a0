"""Real processes read and write while faults strike, and a checker judges what they saw.

with Soak(redis_url) as soak:
    soak.run_for(2)
    sentinels.kill_primary()
    soak.run_for(3)
    report = soak.report()
assert not report.violations, report
"""

from .soak import Soak

__all__ = ["Soak"]

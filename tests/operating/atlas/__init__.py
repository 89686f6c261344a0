"""Another project, with a string key and a UUID key. `project.py` beside it runs it.

ATLAS_PARTS says whether it has the admin, and whether it caches rows, for which it needs DRF.
"""

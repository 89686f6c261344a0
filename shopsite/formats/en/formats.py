DATETIME_FORMAT = "N j, Y, P T"  # Django's own, and then the time zone.

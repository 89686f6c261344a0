def test_beside_cacheops_nothing_is_stored_and_check_says_why(project):
    project.migrate_and_add_a_book()
    project.configure(
        """
        INSTALLED_APPS.append("cacheops")
        CACHEOPS_REDIS = CACHES["default"]["LOCATION"]
        CACHEOPS_PREFIX = lambda query: DATABASES["default"]["NAME"]
        CACHEOPS = {"library.*": {"ops": "all", "timeout": 60}}
        """
    )
    assert "cacheops is installed, and its hits hide queries" in project.manage("check")
    output = project.shell(
        """
        from library.caches import book_cache
        from library.models import Book
        from shops.cache import cached
        title = cached(lambda: Book.objects.get(pk=1).title)
        book = Book.objects.get(pk=1)  # cacheops answers this from now on, with no query.
        book_cache.get(1), title()
        book.title = "Persuasion"
        book.save()
        print(title(), book_cache.get(1).data["title"], book_cache.get(1).source)
        """
    )
    assert output.endswith("Persuasion Persuasion bypass\n")

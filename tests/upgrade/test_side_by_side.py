def test_each_version_reads_what_the_other_writes(old_site, new_site):
    new_site.manage("migrate")
    new_site.start()
    token = old_site.printed("Token")
    for writer, reader in [(old_site, new_site), (new_site, old_site)]:
        created = writer.request("/api/shops/", "POST", data={"name": "New"}, token=token)
        assert reader.request(created.headers["Location"]).json()["name"] == "New"

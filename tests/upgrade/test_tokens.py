from tests.servers import wait_until

CHANGE = "from django.contrib.auth.models import User; User.objects.update(password='{}')"


def test_an_old_token_works_until_either_release_changes_its_password(old_site, new_site):
    def statuses(*sites):
        return [site.request("/api/orders/", token=token).status for site in sites]

    token = old_site.printed("Token")
    new_site.manage("migrate")
    assert statuses(old_site, new_site.start()) == [200, 200]
    old_site.manage("shell", "-c", CHANGE.format("!one"))
    assert statuses(old_site) == [401]
    wait_until(lambda: statuses(new_site) == [401])  # 0.1.0's writes count as outside ones.

    new_site.stop()
    new_site.manage("migrate", "shops", "0001")
    token = old_site.manage("drf_create_token", "admin").stdout.split("token ")[-1].split()[0]
    old_site.manage("shell", "-c", CHANGE.format("!two"))
    assert statuses(old_site) == [200]

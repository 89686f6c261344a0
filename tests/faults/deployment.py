"""A served site with no soak beside it, for faults that lose commits or starve connections."""

from time import sleep

from tests.faults.stage import source
from tests.servers import Site, wait_until
from tests.soak.checker import P4_S

READ = "from shops.caches import shop_cache; print(shop_cache.get(1).data['name'])"


class Deployment(Site):
    """It has the demo's shops, and starts no round of drains while it is not read."""

    def __init__(self, database_url, redis):
        super().__init__("--demo", "--workers=1", DATABASE_URL=database_url, REDIS_URL=redis.url)

    def get(self, pk=1):
        return self.request(f"/api/shops/{pk}/")

    def name(self, pk=1):
        response = self.get(pk)
        assert response.status == 200, response.body
        return response.json()["name"]

    def name_when_due(self):
        """One read, as P4's time runs out for a write made just now."""
        sleep(P4_S)
        return self.name()

    def name_in_a_new_process(self):
        return self.manage("shell", "-v0", "-c", READ).stdout.strip()

    def rename(self, name, pk=1):
        options = {"data": {"name": name}, "token": self.printed("Token")}
        assert self.request(f"/api/shops/{pk}/", "PATCH", **options).status == 200

    def wait_for_hit(self, pk=1):
        wait_until(lambda: source(self.get(pk)) == "memory")

    def cache_as(self, name, pk=1):
        self.wait_for_hit(pk)  # By when it has recovered from any earlier fault.
        self.rename(name, pk)
        self.wait_for_hit(pk)
        assert self.name(pk) == name

    def health(self):
        return self.request("/healthz").json()["database"]

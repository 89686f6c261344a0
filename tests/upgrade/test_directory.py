import subprocess

from tests.servers import find_program

RAW_INSERT = (
    "INSERT INTO shops_shop (name, area, address, sold, review_count, open_hours, images, "
    "created_at, updated_at) VALUES ('JOYERÍA Sol', '', '', 0, 0, '', '[]', "
    "'2026-01-01 00:00:00', '2026-01-01 00:00:00')"
)


def run_in_shell(url, sql):
    if url.startswith("sqlite"):
        subprocess.run([find_program("sqlite3"), url.removeprefix("sqlite:///"), sql], check=True)
    else:
        subprocess.run([find_program("psql"), url, "-c", sql], check=True)


def test_shops_from_before_the_upgrade_and_from_other_writers_are_found(
    old_site, new_site, deployment
):
    def post_to_old(name):
        token = old_site.printed("Token")
        return old_site.request("/api/shops/", "POST", data={"name": name}, token=token).json()

    before = post_to_old("Joyería Luna")
    new_site.manage("migrate")
    post_to_old("Ｊoyeria Mar")
    run_in_shell(deployment["DATABASE_URL"], RAW_INSERT)

    found = new_site.start().request("/api/shops/?search=joyeria").json()["results"]
    assert [shop["name"] for shop in found] == ["Joyería Luna", "Ｊoyeria Mar", "JOYERÍA Sol"]
    assert found[0] == before | {"external_id": None, "phone": "", "website": ""}

    new_site.stop()
    new_site.manage("migrate", "shops", "0001")
    assert post_to_old("After going back")["name"] == "After going back"

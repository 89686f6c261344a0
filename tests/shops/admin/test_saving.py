"""Two people edit one row, or one person sends a form twice."""

import pytest
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Group, Permission, User
from django.utils import timezone
from rest_framework.authtoken.models import Token

from shops.models import Category, Offer, Shop
from tests.factories import CategoryFactory, OfferFactory, ShopFactory, UserFactory
from tests.shops.admin.tab import Tab, page_of
from tests.shops.helpers import committed_once_awaited, in_thread, needs_row_locks

pytestmark = pytest.mark.django_db
commits = pytest.mark.django_db(transaction=True)


def at_once(*sends):
    return [future.result() for future in [in_thread(send) for send in sends]]


def test_saving_an_untouched_form_changes_nothing(admin_client):
    images = ["https://example.com/a.jpg", "https://example.com/b.jpg"]
    shop = ShopFactory(open_hours=" Mo 9-5\nTu 9-6 ", images=images, rating=1 / 3)
    for row in [shop, shop.category, OfferFactory(starts_at=timezone.now()), UserFactory()]:
        stored = type(row).objects.filter(pk=row.pk).values()
        before = stored.get()
        assert Tab(admin_client, page_of(row)).send().status_code == 302
        assert stored.get() == before


def test_a_save_keeps_what_others_changed_in_other_fields(admin_client):
    tab = Tab(admin_client, page_of(ShopFactory()))
    Category.objects.all().delete()
    theirs = {"area": "Harbour", "images": [], "sold": 7, "phone": "1", "external_id": "x"}
    Shop.objects.update(**theirs)
    assert tab.send(name="Mine").status_code == 302
    assert Shop.objects.values("name", *theirs).get() == {"name": "Mine", **theirs}
    assert LogEntry.objects.get().get_change_message() == "Changed Name."


def test_a_save_does_not_give_back_a_users_rights(admin_client):
    user = UserFactory(is_staff=True)
    user.groups.add(Group.objects.create(name="editors"))
    tab = Tab(admin_client, page_of(user))
    user.groups.clear()
    User.objects.filter(pk=user.pk).update(is_staff=False)
    tab.send(first_name="Ann")
    user.refresh_from_db()
    assert (user.first_name, user.is_staff, user.groups.count()) == ("Ann", False, 0)


def test_a_clash_comes_back_with_both_values_and_a_second_save_settles_it(admin_client):
    tab = Tab(admin_client, page_of(ShopFactory()))
    Shop.objects.update(name="<b>Theirs", area="Harbour")

    tab = tab.after_sending(name="Mine", address="1 New Street")

    assert list(tab.errors) == ["name"]
    assert "changed this to “&lt;b&gt;Theirs”" in tab.page.text
    boxes = [tab.values[name] for name in ["name", "address", "area"]]
    assert boxes == [["Mine"], ["1 New Street"], ["Harbour"]]
    assert Shop.objects.get().name == "<b>Theirs"
    tab.send()
    assert Shop.objects.values_list("name", "address", "area").get() == (
        "Mine",
        "1 New Street",
        "Harbour",
    )


def test_a_clash_is_described_for_each_kind_of_field(admin_client):
    offer, group = OfferFactory(limit_per_buyer=1), Group.objects.create(name="editors")
    offer_tab, group_tab = Tab(admin_client, page_of(offer)), Tab(admin_client, page_of(group))
    theirs = {"shop": ShopFactory(name="Theirs"), "ends_at": "2030-01-01T09:00Z"}
    Offer.objects.update(**theirs, limit_per_buyer=None)
    group.permissions.add(Permission.objects.get(codename="add_shop"))

    mine = {"shop": ShopFactory().pk, "ends_at_0": "2031-01-01", "ends_at_1": "10:00"}
    errors = offer_tab.after_sending(**mine, limit_per_buyer=2).errors
    assert "“Theirs, " in errors["shop"][0]
    assert "“Jan. 1, 2030, 9 a.m. UTC”" in errors["ends_at"][0]
    assert "to nothing" in errors["limit_per_buyer"][0]
    other = Permission.objects.get(codename="add_offer").pk
    assert "Can add shop" in group_tab.after_sending(permissions=other).errors["permissions"][0]


def test_the_same_change_by_two_people_is_no_clash(admin_client):
    tab = Tab(admin_client, page_of(CategoryFactory()))
    Category.objects.update(name="tea")
    assert tab.send(name="tea").status_code == 302


def test_two_changes_that_are_impossible_together_are_explained(admin_client):
    tab = Tab(admin_client, page_of(OfferFactory()))
    Offer.objects.update(starts_at="2030-01-02T09:00Z")
    tab = tab.after_sending(ends_at_0="2030-01-01", ends_at_1="09:00")
    assert "The sale must end after it starts." in tab.page.text
    assert tab.values["starts_at_0"] == ["2030-01-02"]


@commits
def test_of_saves_at_once_different_fields_all_stay_and_one_field_has_one_winner(admin_client):
    url = page_of(ShopFactory())
    a, b, c = (Tab(admin_client, url) for _ in range(3))
    answers = at_once(lambda: a.send(name="A"), lambda: b.send(name="B"), lambda: c.send(area="C"))
    statuses = [answer.status_code for answer in answers]
    assert sorted(statuses) == [200, 302, 302]
    assert Shop.objects.values_list("name", "area").get() == ("AB"[statuses.index(302)], "C")


@needs_row_locks
@commits
def test_a_save_that_waited_for_another_sees_its_change(admin_client):
    url = page_of(ShopFactory())
    first, second = Tab(admin_client, url), Tab(admin_client, url)
    with committed_once_awaited():
        first.send(name="First")
        save = in_thread(second.send, area="Second")
    assert save.result().status_code == 302
    assert Shop.objects.values_list("name", "area").get() == ("First", "Second")


@needs_row_locks
@commits
def test_setting_a_password_does_not_bring_back_a_user_who_was_just_disabled(admin_client):
    user = UserFactory()
    data = {"usable_password": "true", "password1": "three kettles", "password2": "three kettles"}
    with committed_once_awaited():
        User.objects.filter(pk=user.pk).update(is_active=False)
        save = in_thread(admin_client.post, page_of(user, "password"), data)
    assert save.result().status_code == 302
    user.refresh_from_db()
    assert (user.is_active, user.check_password("three kettles")) == (False, True)


def test_a_user_sent_twice_is_added_once_and_both_answers_agree(admin_client):
    tab = Tab(admin_client, "/admin/auth/user/add/")
    typed = {"username": "ann", "password1": "three kettles", "password2": "three kettles"}
    answers = [tab.send(**typed, usable_password="true") for _ in range(2)]
    assert {answer["Location"] for answer in answers} == {page_of(User.objects.get(username="ann"))}


@commits
def test_a_double_click_restocks_once(admin_client):
    tab = Tab(admin_client, page_of(OfferFactory(stock=3)))
    answers = at_once(*[lambda: tab.send(restock=10)] * 3)
    assert {(each.status_code, each["Location"]) for each in answers} == {
        (302, "/admin/shops/offer/")
    }
    assert (Offer.objects.get().stock, LogEntry.objects.count()) == (13, 1)
    Tab(admin_client, tab.url).send(restock=10)
    assert Offer.objects.get().stock == 23


@commits
def test_a_double_click_adds_one_row(admin_client):
    tab = Tab(admin_client, "/admin/shops/shop/add/")
    answers = at_once(*[lambda: tab.send(name="A", _continue="")] * 3)
    assert {answer["Location"] for answer in answers} == {page_of(Shop.objects.get())}


def test_a_saved_form_sent_again_with_other_values_asks_first(admin_client):
    tab = Tab(admin_client, page_of(OfferFactory(stock=3)))
    tab.send(restock=10)
    tab = tab.after_sending(restock=10, title="New")
    assert "already saved this form" in tab.page.text
    assert Offer.objects.get().stock == 13
    tab.send(restock="")
    assert Offer.objects.values_list("title", "stock").get() == ("New", 13)


def test_a_form_in_error_shows_the_true_stock_and_can_be_corrected(admin_client):
    tab = Tab(admin_client, page_of(OfferFactory(stock=3))).after_sending(restock=10, title="")
    assert '<div class="readonly">3</div>' in tab.page.text
    tab.send(title="New")
    history = admin_client.get(page_of(Offer.objects.get(), "history")).text
    assert "Added 10 to the stock, which made it 13. Changed Title." in history


def test_changing_your_own_password_does_not_bring_back_a_right_that_you_just_lost(
    admin_client, admin_user, monkeypatch
):
    def admit_and_then_demote(request):
        admitted = request.user.is_staff
        User.objects.update(is_superuser=False)
        return admitted

    monkeypatch.setattr(admin.site, "has_permission", admit_and_then_demote)
    new = dict.fromkeys(["new_password1", "new_password2"], "three kettles")
    admin_client.post("/admin/password_change/", {"old_password": "password", **new})
    admin_user.refresh_from_db()
    assert (admin_user.is_superuser, admin_user.check_password("three kettles")) == (False, True)
    assert admin_client.get("/admin/").status_code == 200


@commits
def test_a_double_click_adds_one_token_and_both_answers_agree(admin_client, admin_user):
    tab = Tab(admin_client, "/admin/authtoken/tokenproxy/add/")
    answers = at_once(*[lambda: tab.send(user=admin_user.pk)] * 2)
    assert [answer.status_code for answer in answers] == [302, 302]
    assert (Token.objects.get().user, LogEntry.objects.count()) == (admin_user, 1)


def test_a_token_cannot_be_handed_to_another_user(admin_client, admin_user):
    owner = Token.objects.create(user=UserFactory()).user
    admin_client.post(f"/admin/authtoken/tokenproxy/{owner.pk}/change/", {"user": admin_user.pk})
    assert Token.objects.get().user == owner


def test_a_time_that_is_past_the_year_9999_in_utc_is_refused(admin_client, settings):
    settings.TIME_ZONE = "America/New_York"
    tab = Tab(admin_client, page_of(OfferFactory()))
    tab = tab.after_sending(ends_at_0="9999-12-31", ends_at_1="23:59")
    assert (list(tab.errors), Offer.objects.get().ends_at) == (["ends_at"], None)

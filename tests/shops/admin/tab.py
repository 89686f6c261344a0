from html.parser import HTMLParser

from django.test import Client


class Tab(HTMLParser):
    """An admin page's form, which sends back what a browser without JavaScript would."""

    def __init__(self, client, url, page=None):
        super().__init__()
        self.client, self.url, self.values, self._box = Client(), url, {}, None
        self.client.cookies.update(client.cookies)
        self.page = page or self.client.get(url)
        self.feed(self.page.text[self.page.text.rindex("csrfmiddlewaretoken") :])

    def send(self, **typed):
        return self.client.post(self.url, self.values | typed)

    def after_sending(self, **typed):
        """The tab once the form has come back."""
        return Tab(self.client, self.url, self.send(**typed))

    @property
    def errors(self):
        return self.page.context["adminform"].form.errors

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag in ("select", "textarea"):
            self._box = attrs["name"]
            self.values[self._box] = []
        elif tag == "option" and "selected" in attrs:
            self.values[self._box].append(attrs["value"])
        elif tag == "input" and "name" in attrs and attrs["type"] != "submit":
            if attrs["type"] != "checkbox":
                value = attrs.get("value", "").replace("\n", "")
                self.values.setdefault(attrs["name"], []).append(value)
            elif "checked" in attrs:
                self.values[attrs["name"]] = ["on"]

    def handle_data(self, data):
        if self._box and self.lasttag == "textarea":
            self.values[self._box] = [data.removeprefix("\n").replace("\n", "\r\n")]

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._box = None


def page_of(row, view="change"):
    return f"/admin/{row._meta.app_label}/{row._meta.model_name}/{row.pk}/{view}/"

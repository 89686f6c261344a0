// The panel's buttons work without leaving the page, so that what is typed in the form stays.
"use strict";

document.addEventListener("submit", async (event) => {
  const panel = event.target.closest(".cache-panel");
  if (!panel) return;
  event.preventDefault();
  const body = new FormData(event.target, event.submitter);
  const page = await fetch(event.target.action, { method: "POST", body })
    .then((response) => response.text())
    .catch(() => "")
    .then((text) => new DOMParser().parseFromString(text, "text/html"));

  const messages = page.querySelector(".messagelist") ?? failure(page);
  messages.setAttribute("role", "status");
  const newPanel = page.querySelector(".cache-panel") ?? panel;
  if (newPanel !== panel) panel.replaceWith(newPanel);
  document.querySelector(".messagelist")?.remove();
  document.querySelector("#content").before(messages);
  newPanel.querySelector(`button[value="${body.get("do")}"]`)?.focus();
});

function failure(page) {
  const list = Object.assign(document.createElement("ul"), { className: "messagelist" });
  const textContent = page.querySelector("#login-form")
    ? "You are logged out, so nothing was done. Copy any edits, then reload this page."
    : "The site refused or did not answer. Copy any edits, then reload this page.";
  list.append(Object.assign(document.createElement("li"), { className: "error", textContent }));
  return list;
}

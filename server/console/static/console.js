// Every page works without this script. It adds live usage, the Back button's memory and a few comforts.

const refreshMilliseconds = 1000;
const patienceMilliseconds = 5000;

const targetOf = (control) => control.href ?? control.dataset.copy;

// A part stands still while someone selects its text or presses one of its buttons.
function isInUse(part) {
  const selection = getSelection();
  return part.matches(":active") || (!selection.isCollapsed && selection.containsNode(part, true));
}

async function refresh(region) {
  // A redirect leads to the sign-in page.
  const response = await fetch(region.dataset.live, { redirect: "error", signal: AbortSignal.timeout(patienceMilliseconds) });
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of fresh.querySelectorAll("[data-part]")) {
    const shown = document.getElementById(part.id);
    if (shown.isEqualNode(part) || isInUse(shown)) continue;
    const focused = shown.contains(document.activeElement) && targetOf(document.activeElement);
    shown.replaceWith(part);
    [...part.querySelectorAll("a, button")].find((control) => targetOf(control) === focused)?.focus({ preventScroll: true });
  }
}

async function keepLive(region) {
  const stale = document.getElementById("stale");
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, refreshMilliseconds));
    if (!document.hidden) stale.hidden = await refresh(region).then(() => true, () => false);
  }
}

document.querySelectorAll("[data-live]").forEach(keepLive);

// No page is cached, so Back loads a form afresh. Its entry in the history keeps
// what it held, the account's version included, and puts that back.
const form = document.querySelector("form[data-remember]");
const controls = [...(form?.querySelectorAll("input:not([type=file], [data-forget]), select, textarea") ?? [])];

function remember(address) {
  const values = controls.map((control) => [control.name, control.type === "checkbox" && !control.checked ? "" : control.value]);
  history.replaceState(Object.fromEntries(values), "", address);
}

function restore() {
  for (const control of controls) {
    const value = history.state?.[control.name];
    if (value === undefined) continue;
    if (control.type === "checkbox") control.checked = value !== "";
    else control.value = value;
  }
}

// Reloading a form asks for what is stored now, so only Back and Forward bring back what it held.
if (performance.getEntriesByType("navigation")[0]?.type === "back_forward") restore();
// Back cannot repeat a POST, so the answer to one is replaced in the history by a page that can be loaded.
remember(document.body.dataset.revisit);
form?.addEventListener("change", () => remember());
window.addEventListener("pageshow", restore);

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("find");
  if (search && event.key === "/" && !event.ctrlKey && !event.metaKey && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});

// A second click would lose the answer to the first, which may hold a key that is shown once.
document.addEventListener("submit", (event) => {
  if (event.submitter?.value !== "save") return;
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
});
window.addEventListener("pageshow", () => document.querySelector("[aria-busy]")?.removeAttribute("aria-busy"));

document.addEventListener("click", async ({ target: button }) => {
  if (!button.dataset?.copy) return;
  const text = document.getElementById(button.dataset.copy);
  // The clipboard is there only under TLS and on loopback. Elsewhere the text is selected, ready for Ctrl+C.
  getSelection().selectAllChildren(text);
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(text.textContent);
  getSelection().removeAllRanges();
  button.textContent = "Copied";
});

for (const input of document.querySelectorAll("[data-max-bytes]")) {
  input.addEventListener("change", () => {
    const tooLarge = input.files[0]?.size > Number(input.dataset.maxBytes);
    input.setCustomValidity(tooLarge ? "This file is too large. Split it, or use the command rlsd import." : "");
    input.reportValidity();
  });
}

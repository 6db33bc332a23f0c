// The key is kept in the browser's storage for this origin, which no other port can read, and is sent as a header.
const KEY = `wipgate key ${location.pathname.replace(/[^/]*$/, "")}`;

// A browser may be set to store nothing. What is kept then lasts as long as the page.
function shelf(name) {
  try {
    return window[name] ?? {};
  } catch {
    return {};
  }
}
const [keys, drafts] = [shelf("localStorage"), shelf("sessionStorage")];
const credentials = () => (keys[KEY] ? { Authorization: `Bearer ${keys[KEY]}` } : {});

function takeKey() {
  const found = location.hash.match(/^#key=([\w-]+)/);
  if (!found) return;
  keys[KEY] = found[1];
  history.replaceState(null, "", location.pathname + location.search);
}
takeKey();
addEventListener("hashchange", () => (takeKey(), refresh()));
// A page first comes without the key. It is shown once it has been read again with it.
document.documentElement.classList.toggle("opening", Boolean(keys[KEY]));

// A form may go and come back, as when the store is away for a moment or the page is reloaded.
function restoreDrafts() {
  for (const field of document.querySelectorAll(".act [data-bytes]")) {
    if (field.value || !drafts[field.id]) continue;
    field.value = drafts[field.id];
    field.closest("details")?.setAttribute("open", "");
  }
}

document.addEventListener("input", ({ target }) => {
  if (target.dataset.bytes) drafts[target.id] = target.value;
});

document.addEventListener("toggle", ({ target }) => {
  if (target.matches(".act[open]")) target.querySelector("[data-bytes]")?.focus();
}, true);

function announce(words) {
  const notice = Object.assign(document.createElement("p"), { className: "notice ok", textContent: words });
  document.getElementById("news").replaceChildren(notice);
  setTimeout(() => notice.remove(), 6000);
}

// Gives the server's words, or throws them.
async function send(form, field) {
  const body = new URLSearchParams(new FormData(form));
  // A name is encoded in the page, which spells out what could deceive.
  for (const { name, value } of form.querySelectorAll("[type=hidden]")) body.set(name, decodeURIComponent(value));
  const [bytes, most] = [new Blob([field?.value ?? ""]).size, Number(field?.dataset.bytes)];
  if (bytes > most) throw new Error(`This is ${bytes.toLocaleString("en")} bytes; the limit is ${most.toLocaleString("en")}.`);
  const options = { method: "POST", body, headers: credentials(), signal: AbortSignal.timeout(60000) };
  const answer = await fetch(form.action, options).then((got) => got.json()).catch(() => null);
  if (!answer) throw new Error("The server did not answer. See in the log whether it was done before you try again.");
  if (answer.error) throw new Error(answer.error.message);
  return answer.message;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.closest(".act")) return;
  event.preventDefault();
  const [button, refusal, field] = ["button", ".refusal", "[data-bytes]"].map((each) => form.querySelector(each));
  [button.disabled, refusal.textContent] = [true, ""];
  try {
    announce(await send(form, field));
    if (field) delete drafts[field.id];
    form.reset();
    form.closest("details")?.removeAttribute("open");
    await refresh();
  } catch (error) {
    refusal.textContent = error.message;
  }
  button.disabled = false;
});

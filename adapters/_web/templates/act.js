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
const credentials = () => (keys[KEY] ? { "Wipgate-Key": keys[KEY] } : {});

// The server is asked first, so that an old link, or one that another site makes up, displaces no key that works.
async function takeKey() {
  const [, key] = location.hash.match(/^#key=([\w-]*)/) ?? [];
  if (key === undefined) return;
  history.replaceState(null, "", location.pathname + location.search);
  document.documentElement.classList.add("opening");
  try {
    await post("key", null, { "Wipgate-Key": key });
    keys[KEY] = key;
  } catch (error) {
    announce(error.message, "warning");
  }
  refresh();
}
// A page first comes without the key. It is shown once it has been read again with it.
document.documentElement.classList.toggle("opening", Boolean(keys[KEY]));
takeKey();
addEventListener("hashchange", takeKey);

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

function announce(words, tone) {
  const notice = Object.assign(document.createElement("p"), { className: `notice ${tone}`, textContent: words });
  document.getElementById("news").replaceChildren(notice);
  setTimeout(() => notice.remove(), 6000);
}

// Gives the server's words, or throws them.
async function post(address, body, headers) {
  const options = { method: "POST", body, headers, signal: AbortSignal.timeout(60000) };
  const answer = await fetch(address, options).then((got) => got.json()).catch(() => null);
  if (!answer) throw new Error("The server did not answer. The log will show whether anything was done.");
  if (answer.error) throw new Error(answer.error.message);
  return answer.message;
}

async function send(form, field) {
  const body = new URLSearchParams(new FormData(form));
  // A name is encoded in the page, which spells out what could deceive.
  for (const { name, value } of form.querySelectorAll("[type=hidden]")) body.set(name, decodeURIComponent(value));
  const [bytes, most] = [new Blob([field?.value ?? ""]).size, Number(field?.dataset.bytes)];
  if (bytes > most) throw new Error(`This is ${bytes.toLocaleString("en")} bytes; the limit is ${most.toLocaleString("en")}.`);
  return post(form.action, body, credentials());
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.closest(".act")) return;
  event.preventDefault();
  const [button, refusal, field] = ["button", ".refusal", "[data-bytes]"].map((each) => form.querySelector(each));
  [button.disabled, refusal.textContent] = [true, ""];
  try {
    announce(await send(form, field), "ok");
    if (field) delete drafts[field.id];
    form.reset();
    form.closest("details")?.removeAttribute("open");
    await refresh();
  } catch (error) {
    refusal.textContent = error.message;
  }
  button.disabled = false;
});

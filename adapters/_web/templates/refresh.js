const PATIENCE_MS = 10000;
// An answer may take this long before the figures count as old.
const GRACE_MS = 3000;
const pause = 1000 * document.documentElement.dataset.refresh;
const byId = (id) => document.getElementById(id);
let readAt = Date.now();
let failed = false;
let timer;
let readings = 0;

function span(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

// It runs on its own timer, since a server that hangs gives neither an answer nor an error.
function showAge() {
  const age = Date.now() - readAt;
  const isOld = failed || age > pause + GRACE_MS;
  byId("age").textContent = `${span(age)} ago`;
  byId("offline-age").textContent = span(age);
  document.body.classList.toggle("offline", isOld);
  if (isOld) document.title = "No answer · wipgate";
}

// What the reader has typed, opened or just copied is theirs.
const callbacks = {
  beforeNodeMorphed: (node) => !node.matches?.("#search, #age, .copy, .act"),
  beforeAttributeUpdated: (name) => name !== "open",
};

// The server cannot know the reader's zone.
function localize(page) {
  const hour = { hour: "numeric", minute: "2-digit", second: "2-digit" };
  const day = { ...hour, month: "short", day: "numeric" };
  const year = { ...day, year: "numeric" };
  const [today, thisYear, any, whole] = [hour, day, year, { ...year, timeZoneName: "short" }].map(
    (parts) => new Intl.DateTimeFormat(undefined, parts),
  );
  const now = new Date();
  for (const each of page.querySelectorAll("time[datetime]")) {
    const time = new Date(each.dateTime);
    if (isNaN(time)) continue;
    const near = time.toDateString() === now.toDateString() ? today : thisYear;
    each.title = whole.format(time);
    if (each.matches(".clock")) each.textContent = (time.getFullYear() === now.getFullYear() ? near : any).format(time);
  }
}

// The top of the screen stays there when something comes or goes above it.
function keepingPlace(change) {
  const place = (node) => {
    const { top, bottom, height } = node.getBoundingClientRect();
    return { node, top, bottom, height, before: node.previousElementSibling, after: node.nextElementSibling };
  };
  const places = scrollY > 0 ? [...document.querySelectorAll("main [id]")].map(place) : [];
  change();
  // A row that has lost both its neighbours has moved, and is not followed.
  const kept = places.filter(({ node, top, bottom, height, before, after }) =>
    height && bottom > 0 && top < innerHeight && node.isConnected
    && (node.previousElementSibling === before || node.nextElementSibling === after));
  const anchor = kept.find(({ top }) => top > -1) ?? kept.at(-1);
  if (anchor) scrollBy(0, anchor.node.getBoundingClientRect().top - anchor.top);
}

// A text that changes, or a row that moves, would lose its selection and its focus.
function morph(page) {
  const selection = getSelection();
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = selection;
  const focused = document.activeElement;
  Idiomorph.morph(byId("page"), page, { callbacks, restoreFocus: false });
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (isCollapsed || !anchorNode.isConnected || !focusNode.isConnected || focused.matches("input, textarea")) return;
  const within = (node, offset) => [node, Math.min(offset, node.length ?? node.childNodes.length)];
  selection.setBaseAndExtent(...within(anchorNode, anchorOffset), ...within(focusNode, focusOffset));
}

// An action calls it too. A reading that a later one has overtaken is dropped.
async function refresh() {
  const reading = ++readings;
  clearTimeout(timer);
  try {
    const options = { cache: "no-store", headers: credentials(), signal: AbortSignal.timeout(PATIENCE_MS) };
    const answer = await fetch(location.href, options);
    const next = new DOMParser().parseFromString(await answer.text(), "text/html");
    const page = next.getElementById("page");
    if (!page) throw new Error(`unexpected answer ${answer.status}`);
    if (reading < readings) return;
    localize(page);
    keepingPlace(() => (morph(page), restoreDrafts()));
    document.title = next.title;
    [readAt, failed] = [Date.now(), false];
  } catch {
    if (reading < readings) return;
    failed = true;
  }
  document.documentElement.classList.remove("opening");
  showAge();
  timer = setTimeout(refresh, pause);
}

// The content policy lets no form be sent, so a search is a move to its address.
document.addEventListener("submit", (event) => {
  if (event.target.closest(".act")) return;
  event.preventDefault();
  location.search = new URLSearchParams([...new FormData(event.target)].filter(([, value]) => value));
});

// Another state is looked for with the words that the form has now.
document.addEventListener("click", ({ target }) => {
  if (!target.matches(".chips a") || !byId("search")) return;
  const query = new URLSearchParams(target.search);
  for (const { name, value } of byId("search").querySelectorAll("[type=search]")) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  target.search = query;
});

// After Back, a browser would show what was typed last above the results of what was there before.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  byId("search")?.reset();
  refresh();
});

// Without TLS there is no clipboard beyond localhost. The command is then left selected.
document.addEventListener("click", async ({ target }) => {
  if (!target.matches("button.copy")) return;
  const code = target.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    target.textContent = "Copied";
  } catch {
    target.textContent = "Selected";
  }
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

localize(document);
showAge();
setInterval(showAge, 1000);
timer = setTimeout(refresh, keys[KEY] ? 0 : pause);

// Whatever a model or a file says is shown with textContent, and so never becomes markup.
// Addresses are relative, so that the page works behind a proxy too.
const $ = id => document.getElementById(id);
const mostRows = 300;

let models = [];
let photo;
let running; // the AbortController of the requests in flight

function element(tag, text) {
  return Object.assign(document.createElement(tag), {textContent: text});
}

function say(text, isError = false) {
  $("status").textContent = text;
  $("status").classList.toggle("error", isError);
}

// bytesOf spells text as a header takes it: a character for each byte of UTF-8.
function bytesOf(text) {
  return String.fromCharCode(...new TextEncoder().encode(text));
}

async function ask(path, options = {}) {
  const token = $("token").value.trim();
  const response = await fetch(path, {...options, headers: token ? {Authorization: "Bearer " + bytesOf(token)} : {}});
  if (response.ok) return response;
  if (response.status === 401) {
    $("login").hidden = false;
    $("token").focus();
    throw new Error(token ? "That token is wrong." : "This server needs its token.");
  }
  const {error, hint} = await response.json().catch(() => ({error: `The server answered ${response.status}.`}));
  throw new Error(hint ? `${error} (${hint})` : error);
}

async function loadModels() {
  try {
    ({models} = await (await ask("v1/models")).json());
  } catch (error) {
    return say(error.message, true);
  }
  $("model").replaceChildren(...models.map(model => new Option(model.name)));
  $("login").hidden = true;
  $("settings").hidden = $("drop").hidden = false;
  say("");
  offerSettings();
  run();
}

function offerSettings() {
  const {pictures} = models[$("model").selectedIndex];
  $("picture").replaceChildren(...pictures.map(kind => new Option(kind)));
  $("picture").parentElement.hidden = pictures.length < 2;
  $("conf").parentElement.hidden = !pictures.includes("blurred"); // which only a detector has
}

async function run() {
  if (!photo) return;
  running?.abort();
  const {signal} = running = new AbortController();
  const query = {model: $("model").value, source: photo.name};
  if (!$("conf").parentElement.hidden && $("conf").value) query.conf = $("conf").value;
  const post = more => ask("v1/infer?" + new URLSearchParams({...query, ...more}), {method: "POST", body: photo, signal});

  $("answer").hidden = true;
  say(`Working on ${photo.name}…`);
  try {
    const kind = $("picture").value;
    const format = photo.type === "image/jpeg" ? "jpg" : "png"; // which every browser shows
    const [answer, drawn] = await Promise.all([post(), post({picture: kind, format})]);
    const [record, picture] = await Promise.all([answer.json(), drawn.blob()]);
    if (signal.aborted) return;
    showWarnings(drawn.headers.get("Ortrun-Warning") ?? "");
    showRecord(record);
    showPicture(picture, kind);
    $("answer").hidden = false;
    const hidden = kind === "blurred" ? ` Objects hidden: ${drawn.headers.get("Ortrun-Objects")}.` : "";
    say(`${photo.name}, ${record.width} × ${record.height}.${hidden}`);
  } catch (error) {
    if (!signal.aborted) say(error.message, true);
  }
}

function showPicture(picture, kind) {
  URL.revokeObjectURL($("image").src);
  $("image").src = $("download").href = URL.createObjectURL(picture);
  $("download").download = `${photo.name.replace(/\.[^.]*$/, "")}.${kind}.${picture.type === "image/png" ? "png" : "jpg"}`;
}

// showWarnings takes the picture's header, a list of quoted texts, which has the record's warnings too.
function showWarnings(header) {
  const warnings = [...header.matchAll(/"((?:[^"\\]|\\.)*)"/g)].map(match => match[1].replace(/\\(["\\])/g, "$1"));
  $("warnings").replaceChildren(...warnings.map(text => element("li", "Warning: " + text)));
}

function showRecord(record) {
  $("record").textContent = JSON.stringify(record, null, 1);
  const rows = rowsOf(record);
  if (rows.length > mostRows) rows.splice(mostRows, Infinity, [`and ${rows.length - mostRows} more`]);
  $("table").replaceChildren(...rows.map((cells, i) => {
    const row = document.createElement("tr");
    row.append(...cells.map(cell => element(i ? "td" : "th", cell)));
    return row;
  }));
}

// rowsOf returns the answer as a table, with the titles first.
function rowsOf(record) {
  const list = record.detections ?? record.classes;
  if (list?.length === 0) return [["nothing was found"]];
  if (list) {
    const titles = ["name", "confidence", ...list.some(item => item.then) ? ["second model"] : []];
    return [titles, ...list.map(item => [item.name, item.confidence.toFixed(2), ...item.then ? [briefly(item.then)] : []])];
  }
  if (record.areas) return [["name", "share"], ...record.areas.map(area => [area.name, (100 * area.share).toFixed(1) + " %"])];
  return [[record.task], [briefly(record)]];
}

function briefly(answer) {
  const figures = answer.map ?? answer.output;
  const best = answer.classes ?? answer.detections ?? answer.areas;
  if (figures) return Object.entries(figures).map(([key, value]) => `${key} ${+value.toPrecision(6)}`).join(", ");
  if (best) return best[0]?.name ?? "nothing";
  if (answer.embedding) return `${answer.embedding.length} values`;
  if (answer.keypoints) return `${answer.keypoints.x.length} landmarks`;
  return answer.text ?? answer.error ?? answer.values?.join(", ") ?? "see the record";
}

function choose(files) {
  if (!files.length) return;
  photo = files[0];
  if (models.length) run();
}

$("login").onsubmit = event => { event.preventDefault(); loadModels(); };
$("settings").onsubmit = event => event.preventDefault();
$("model").onchange = () => { offerSettings(); run(); };
$("picture").onchange = $("conf").onchange = run;
$("file").onchange = () => { choose($("file").files); $("file").value = ""; };
document.onpaste = event => choose(event.clipboardData.files);
document.ondragover = event => { event.preventDefault(); document.body.classList.add("dragging"); };
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = event => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  choose(event.dataTransfer.files);
};
loadModels();

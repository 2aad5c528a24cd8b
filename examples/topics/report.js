// Renders the data of `report.rs`. Its strings are only ever inserted as text nodes or canvas text.

const PALETTE = [
  "#2f6fd0", "#ee7a1b", "#2a9d4b", "#d8343a", "#8a55c9", "#12a5b8", "#e05aa8", "#8c5a3c", "#9aa818", "#233a7d",
  "#e6b012", "#0f6b5c", "#8f1d4f", "#6db4f0", "#f2917f", "#6fcb8a", "#b79be8", "#66788a", "#c49a5e", "#b52fc4",
];
const INITIAL_TOPIC_COUNT = 20;
/** In pixels. */
const [MAP_MARGIN, HOVER_RADIUS, LABEL_HEIGHT] = [36, 14, 20];

const getElement = (selector) => document.querySelector(selector);
const formatCount = (count) => count.toLocaleString("en");
const getColor = (cluster) => PALETTE[cluster] ?? `hsl(${cluster * 137.5} 55% 48%)`;
const getQuantile = (values, fraction) => Float64Array.from(values).sort()[Math.floor(fraction * (values.length - 1))];

function createElement(tag, className, children = [], style = {}) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  Object.assign(element.style, style);
  return element;
}

const createSwatch = (cluster) => createElement("span", "swatch", [], { background: getColor(cluster) });

const data = JSON.parse(getElement("#data").textContent);
const points = data.points.map(([x, y, cluster, [key, excerpt]]) => ({ x, y, cluster, key, excerpt }));
const [canvas, tooltip, marker, filter] = ["canvas", "#tooltip", "#marker", "#filter"].map(getElement);
const formatLabel = (cluster, wordCount) => data.clusters[cluster].words.slice(0, wordCount).join(", ");

// ---- Map ----

/** Returns the top center of the dense half of `members`, which is found by trimming outliers repeatedly. */
function findLabelAnchor(members) {
  const getCoordinate = (axis, fraction) => getQuantile(members.map((point) => point[axis]), fraction);
  for (let round = 0; round < 4; round++) {
    const [x, y] = [getCoordinate("x", 0.5), getCoordinate("y", 0.5)];
    const getDistance = (point) => Math.hypot(point.x - x, point.y - y);
    const maxDistance = getQuantile(members.map(getDistance), 0.85);
    members = members.filter((point) => getDistance(point) <= maxDistance);
  }
  return { x: getCoordinate("x", 0.5), y: getCoordinate("y", 0) };
}

/** In descending order of cluster size. */
const labelAnchors = [...Map.groupBy(points, (point) => point.cluster)]
  .map(([cluster, members]) => ({ cluster, ...findLabelAnchor(members) }))
  .sort((a, b) => a.cluster - b.cluster);
const [[minX, maxX], [minY, maxY]] = ["x", "y"].map((axis) =>
  [0, 1].map((fraction) => getQuantile(points.map((point) => point[axis]), fraction)),
);
/** `zoom` and the offsets transform the pixel coordinates of the fitted map. */
const INITIAL_VIEW = { zoom: 1, offsetX: 0, offsetY: 0, selectedCluster: null };
const view = { ...INITIAL_VIEW };
let activePoints = points;

/** Returns a function from map coordinates to pixels. */
function getProjection() {
  const project = (value, min, max, size) =>
    max > min ? MAP_MARGIN + ((value - min) / (max - min)) * (size - 2 * MAP_MARGIN) : size / 2;
  const { clientWidth, clientHeight } = canvas;
  return ({ x, y }) => [
    project(x, minX, maxX, clientWidth) * view.zoom + view.offsetX,
    project(y, minY, maxY, clientHeight) * view.zoom + view.offsetY,
  ];
}

function drawMap() {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const [context, project] = [canvas.getContext("2d"), getProjection()];
  context.scale(devicePixelRatio, devicePixelRatio);
  const drawPoints = (subset, getFill) => {
    const radius = Math.min(5, Math.max(1.4, 65 / Math.sqrt(subset.length)) * Math.sqrt(view.zoom));
    for (const point of subset) {
      context.fillStyle = getFill(point.cluster);
      context.beginPath();
      context.arc(...project(point), radius, 0, 2 * Math.PI);
      context.fill();
    }
  };
  context.globalAlpha = 0.75;
  if (activePoints.length < points.length) drawPoints(points, () => "#e4e7eb");
  drawPoints(activePoints, getColor);
  drawLabels(context, project);
  hideTooltip();
}

/** Draws each label at the first vertical offset where it overlaps no earlier one, if there is one. */
function drawLabels(context, project) {
  Object.assign(context, { font: "600 13px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  const boxes = [];
  for (const anchor of labelAnchors.filter(({ cluster }) => (view.selectedCluster ?? cluster) === cluster)) {
    const [text, [anchorX, anchorY]] = [formatLabel(anchor.cluster, 2), project(anchor)];
    if (anchorX < 0 || anchorX > canvas.clientWidth) continue;
    const width = context.measureText(text).width + 12;
    const x = Math.min(Math.max(anchorX, width / 2 + 2), canvas.clientWidth - width / 2 - 2);
    const overlaps = (y) =>
      boxes.some((box) => Math.abs(box.x - x) < (box.width + width) / 2 && Math.abs(box.y - y) <= LABEL_HEIGHT);
    const y = [-1, 0.1, -2.1, 1.2].map((row) => anchorY + row * LABEL_HEIGHT).find((y) => !overlaps(y));
    if (y === undefined) continue;
    boxes.push({ x, y, width });
    context.beginPath();
    context.roundRect(x - width / 2, y - LABEL_HEIGHT / 2, width, LABEL_HEIGHT, 5);
    Object.assign(context, { globalAlpha: 0.88, fillStyle: "#fff", strokeStyle: getColor(anchor.cluster) });
    context.fill();
    context.stroke();
    Object.assign(context, { globalAlpha: 1, fillStyle: "#1f2933" });
    context.fillText(text, x, y + 1);
  }
}

let pendingFrame = 0;
function scheduleDraw() {
  cancelAnimationFrame(pendingFrame);
  pendingFrame = requestAnimationFrame(drawMap);
}

/** Applies the selected cluster and the filter. */
function updateSelection() {
  const query = filter.value.trim().toLowerCase();
  const isActive = ({ cluster, key, excerpt }) =>
    (view.selectedCluster ?? cluster) === cluster && `${key} ${excerpt}`.toLowerCase().includes(query);
  activePoints = points.filter(isActive);
  for (const [cluster, button] of [...getElement("#legend").children].entries()) {
    button.ariaPressed = cluster === view.selectedCluster;
  }
  const isSubset = points.length < data.documentCount;
  getElement("#status").textContent =
    `${formatCount(activePoints.length)} of ${formatCount(data.documentCount)} documents are shown` +
    (isSubset ? ": the map omits empty ones, and samples a large collection." : ".");
  scheduleDraw();
}

function hideTooltip() {
  tooltip.hidden = marker.hidden = true;
}

function showTooltip({ offsetX, offsetY }) {
  const project = getProjection();
  let [nearest, minDistance] = [null, HOVER_RADIUS];
  for (const point of activePoints) {
    const [x, y] = project(point);
    const distance = Math.hypot(x - offsetX, y - offsetY);
    if (distance < minDistance) [nearest, minDistance] = [point, distance];
  }
  if (!nearest) return hideTooltip();
  tooltip.replaceChildren(
    createElement("h3", "", [nearest.key]),
    createElement("p", "", [nearest.excerpt]),
    createElement("div", "muted", [createSwatch(nearest.cluster), formatLabel(nearest.cluster, 4)]),
  );
  tooltip.hidden = marker.hidden = false;
  const [x, y] = project(nearest);
  const fitOffset = (at, size, limit) => (at + 12 + size < limit ? at + 12 : Math.max(0, at - 12 - size));
  Object.assign(marker.style, { left: `${x}px`, top: `${y}px`, background: getColor(nearest.cluster) });
  tooltip.style.left = `${fitOffset(x, tooltip.offsetWidth, canvas.clientWidth)}px`;
  tooltip.style.top = `${fitOffset(y, tooltip.offsetHeight, canvas.clientHeight)}px`;
}

/** Zooms by `factor` around the pointer. Zooming fully out also centers the map. */
function zoomMap({ offsetX, offsetY }, factor) {
  const zoom = Math.min(Math.max(view.zoom * factor, 1), 200);
  view.offsetX = zoom > 1 ? offsetX - ((offsetX - view.offsetX) * zoom) / view.zoom : 0;
  view.offsetY = zoom > 1 ? offsetY - ((offsetY - view.offsetY) * zoom) / view.zoom : 0;
  view.zoom = zoom;
  scheduleDraw();
}

canvas.onpointerdown = showTooltip;
canvas.onmouseleave = hideTooltip;
canvas.onmousemove = (event) => {
  if (event.buttons !== 1) return showTooltip(event);
  view.offsetX += event.movementX;
  view.offsetY += event.movementY;
  scheduleDraw();
};
canvas.ondblclick = (event) => zoomMap(event, event.shiftKey ? 0.5 : 2);
canvas.onwheel = (event) => {
  // A plain scroll moves the page. A trackpad's pinch also sets `ctrlKey`.
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomMap(event, Math.exp(-Math.min(Math.max(event.deltaY, -30), 30) / 100));
};
filter.oninput = updateSelection;
document.onkeydown = (event) => {
  if (event.key !== "Escape") return;
  Object.assign(view, INITIAL_VIEW);
  filter.value = "";
  updateSelection();
};
new ResizeObserver(drawMap).observe(canvas);

// ---- Lists and charts ----

function renderClusters() {
  for (const [cluster, { size, words, central }] of data.clusters.entries()) {
    const button = createElement("button", "", [
      createSwatch(cluster),
      createElement("span", "truncated", [formatLabel(cluster, 4)]),
      createElement("span", "muted", [formatCount(size)]),
    ]);
    button.title = `Cluster ${cluster + 1}: ${words.join(", ")}`;
    button.onclick = () => {
      view.selectedCluster = view.selectedCluster === cluster ? null : cluster;
      updateSelection();
    };
    getElement("#legend").append(button);

    const heading = [createSwatch(cluster), `Cluster ${cluster + 1} `, createElement("span", "muted", [`(${formatCount(size)})`])];
    const documents = central.map(([key, excerpt]) =>
      Object.assign(createElement("div", "muted truncated", [createElement("b", "", [key]), ` ${excerpt}`]), { title: excerpt }),
    );
    const children = [createElement("h3", "", heading), createElement("p", "", [words.join(", ")]), ...documents];
    getElement("#clusters").append(createElement("div", "", children));
  }
}

function renderSpectrum() {
  const describeFactor = (index) =>
    `Factor ${index + 1}: σ = ${data.singularValues[index].toPrecision(3)}, energy ${(100 * data.energy[index]).toFixed(1)}%`;
  for (const [index, value] of data.singularValues.entries()) {
    const bar = createElement("div", "", [], { height: `${(100 * value) / data.singularValues[0]}%` });
    getElement("#spectrum").append(Object.assign(bar, { title: describeFactor(index) }));
  }
  for (const index of new Set([0, data.singularValues.length - 1])) {
    getElement("#spectrum-axis").append(createElement("span", "", [describeFactor(index)]));
  }
}

function renderTopics() {
  for (const [index, terms] of data.topics.entries()) {
    const maxWeight = Math.abs(terms[0][1]);
    const rows = terms.map(([word, weight]) =>
      createElement("div", "term", [
        Object.assign(createElement("span", "truncated", [word]), { title: word }),
        createElement("span", weight < 0 ? "bar negative" : "bar", [], { width: `${(100 * Math.abs(weight)) / maxWeight}%` }),
        createElement("span", "muted", [weight.toFixed(2)]),
      ]),
    );
    const card = createElement("div", "", [createElement("h3", "", [`Factor ${index + 1}`]), ...rows]);
    getElement(index < INITIAL_TOPIC_COUNT ? "#topics" : "#more-topics").append(card);
  }
  getElement("details").hidden = data.topics.length <= INITIAL_TOPIC_COUNT;
}

document.title = getElement("#title").textContent = data.title;
getElement("#summary").textContent = data.summary;
renderClusters();
renderSpectrum();
renderTopics();
updateSelection();

// Drawing. A view is its centre (x, y) in metres, and its scale in pixels a metre.

const INK = "#1c2733", MUTED = "#66727f", BLUE = "#1565c0", ORANGE = "#e8590c";
const LINK = "#7a3ff2", MAST = "#46525f", TRUE = "#b4bdc8", TURN = 2 * Math.PI, SHADES = 16;
const sigmas = (level) => Math.sqrt(-2 * Math.log(1 - level));

// A cleared canvas, sharp on any screen, and how a view's metres fall on it.
function sheet(canvas, view) {
  const width = canvas.clientWidth, height = canvas.clientHeight;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.lineJoin = pen.lineCap = "round";
  pen.font = "11px system-ui, Helvetica, Arial, sans-serif";
  const at = (x, y) => [width / 2 + (x - view.x) * view.scale, height / 2 - (y - view.y) * view.scale];
  return { pen, width, height, at, scale: view?.scale };
}

function paint(pen, { fill, stroke, width = 1, dash = [] }, trace) {
  pen.beginPath();
  trace();
  if (fill) (pen.fillStyle = fill), pen.fill();
  if (stroke) (pen.strokeStyle = stroke), (pen.lineWidth = width), pen.setLineDash(dash), pen.stroke();
}

const disc = (pen, [x, y], radius) => (pen.moveTo(x + radius, y), pen.arc(x, y, radius, 0, TURN));
const segment = (pen, from, to) => (pen.moveTo(...from), pen.lineTo(...to));
const truthAt = ({ at }, run, row) => at(run.x[row], run.y[row]);
const estimateAt = ({ at }, run, row) => at(run.x[row] + run.dx[row], run.y[row] + run.dy[row]);
const siteAt = ({ at }, run, site) => at(run.site_points[2 * site], run.site_points[2 * site + 1]);

function label(pen, text, x, y, align = "left") {
  pen.fillStyle = MUTED;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

// Where an error lies on the colour scale, from 0 to 1. No estimate is as bad as it gets.
function badness(run, metres) {
  const [low, high] = run.error_range_m;
  return metres <= high ? Math.max(0, Math.log(metres / low) / Math.log(high / low)) : 1;
}

function blend(colours, share) {
  const place = share * (colours.length - 1), first = Math.min(Math.floor(place), colours.length - 2);
  const channel = (colour, at) => parseInt(colour.slice(at, at + 2), 16);
  const mix = (at) => channel(colours[first], at) * (first + 1 - place) + channel(colours[first + 1], at) * (place - first);
  return `rgb(${[1, 3, 5].map(mix)})`;
}

function polylines({ pen, at }, points, sizes, wanted = () => true) {
  let start = 0;
  sizes.forEach((size, line) => {
    for (let i = start; wanted(line) && i < start + size; i++) {
      pen[i === start ? "moveTo" : "lineTo"](...at(points[2 * i], points[2 * i + 1]));
    }
    start += size;
  });
}

function drawCity(page, run) {
  const road = { stroke: "white", width: Math.max(3, 7 * page.scale) };
  paint(page.pen, road, () => polylines(page, run.road_points, run.road_sizes));
  const storey = (ring) => Math.min(4, Math.floor(run.ring_heights[ring] / 12)); // taller is darker
  for (let level = 0; level <= 4; level++) {
    const style = { fill: blend(["#e2e7ed", "#b9c3cf"], level / 4) };
    const wanted = (ring) => storey(ring) === level;
    paint(page.pen, style, () => polylines(page, run.corners, run.ring_sizes, wanted));
  }
}

// All tracks. Of the steps that start on one pixel in one colour, only the first is drawn.
function drawTracks(page, run) {
  const { pen, width, height } = page;
  const seen = new Uint32Array(width * height);
  const steps = Array.from({ length: SHADES + 1 }, () => []); // the true ones, then each shade
  const add = (layer, place, row, joined) => {
    const to = place(page, run, row), [x, y] = to;
    if (x >= 0 && x < width && y >= 0 && y < height) {
      const pixel = (y & ~1) * width + (x & ~1);
      if (seen[pixel] & (1 << layer)) return;
      seen[pixel] |= 1 << layer;
    }
    const from = joined ? place(page, run, row - 1) : [x + 0.1, y];
    const outside = (i, size) => Math.max(from[i], to[i]) < 0 || Math.min(from[i], to[i]) > size;
    if (!outside(0, width) && !outside(1, height)) steps[layer].push([from, to]);
  };
  run.error.forEach((error, row) => {
    const joined = follows(run, row);
    add(0, truthAt, row, joined);
    const worst = joined ? Math.max(error, run.error[row - 1] || 0) : error;
    const layer = 1 + Math.round(badness(run, worst) * (SHADES - 1));
    if (error >= 0) add(layer, estimateAt, row, joined && run.error[row - 1] >= 0);
  });
  steps.forEach((pairs, layer) => {
    pen.strokeStyle = layer ? blend(run.scale, (layer - 1) / (SHADES - 1)) : TRUE;
    pen.lineWidth = layer ? 2 : 3.5;
    // Short paths: the time to stroke one grows faster than its length.
    for (const pair of pairs) pen.beginPath(), segment(pen, ...pair), pen.stroke();
  });
}

function drawScaleBar({ pen, width, height, scale }) {
  const power = 10 ** Math.floor(Math.log10(110 / scale));
  const metres = power * [5, 2, 1].find((each) => each * power * scale <= 110.1);
  const right = [width - 14, height - 12], left = [right[0] - metres * scale, right[1]];
  paint(pen, { stroke: INK, width: 2 }, () => segment(pen, left, right));
  label(pen, lengthText(metres), right[0], right[1] - 6, "right");
}

function drawGround(canvas, run, view) {
  const page = sheet(canvas, view);
  drawCity(page, run);
  const edge = { stroke: "#aab4c0", dash: [4, 5] };
  paint(page.pen, edge, () => disc(page.pen, page.at(0, 0), run.radius_m * view.scale));
  drawTracks(page, run);
  drawScaleBar(page);
}

function drawEllipse(page, run, row, level, style) {
  const size = sigmas(level) * page.scale;
  const axes = [run.major[row] * size, run.minor[row] * size];
  paint(page.pen, style, () => page.pen.ellipse(...estimateAt(page, run, row), ...axes, -run.angle[row], 0, TURN));
}

// A mast, with a spoke along each sector's bearing.
function drawSites(page, run, hearing) {
  const { pen } = page;
  run.station_site.forEach((site, station) => {
    const [x, y] = siteAt(page, run, site), bearing = (run.bearing[station] * TURN) / 360;
    const spoke = () => segment(pen, [x, y], [x + 10 * Math.sin(bearing), y - 10 * Math.cos(bearing)]);
    const stroke = run.silent.includes(station) ? TRUE : hearing.includes(station) ? LINK : MAST;
    paint(pen, { stroke: "white", width: 5 }, spoke);
    paint(pen, { stroke, width: 2.8 }, spoke);
  });
  run.site_names.forEach((_, site) => {
    paint(pen, { fill: "white", stroke: MAST, width: 2 }, () => disc(pen, siteAt(page, run, site), 3.5));
  });
}

// The sites, and the vehicles of one time step. `chosen` is a row of it, or undefined.
function drawTraffic(canvas, run, view, step, chosen) {
  const page = sheet(canvas, view), { pen } = page;
  const hearing = chosen === undefined ? [] : rosterOf(run, chosen);
  for (const site of new Set(Array.from(hearing, (station) => run.station_site[station]))) {
    const style = { stroke: LINK + "b0", width: 1.3 };
    paint(pen, style, () => segment(pen, siteAt(page, run, site), truthAt(page, run, chosen)));
  }
  drawSites(page, run, hearing);
  const rows = run.rowsAt[step], radius = rows.length > 100 ? 2.5 : 4.5;
  for (const row of rows) {
    const truth = truthAt(page, run, row), tracked = run.error[row] >= 0;
    if (tracked) {
      drawEllipse(page, run, row, 0.95, { fill: BLUE + "26", stroke: BLUE });
      paint(pen, { stroke: BLUE }, () => segment(pen, truth, estimateAt(page, run, row)));
    }
    const style = tracked ? { fill: INK, stroke: "white" } : { fill: "white", stroke: INK };
    paint(pen, { ...style, width: 1.5 }, () => disc(pen, truth, radius));
    if (row === chosen) paint(pen, { stroke: LINK, width: 2.5 }, () => disc(pen, truth, 9));
  }
}

function drawCloseUp(canvas, run, row) {
  if (row === undefined) {
    const { pen, width, height } = sheet(canvas);
    return label(pen, "Not in the area at this time", width / 2, height / 2, "center");
  }
  // The scale moves in steps, so that an ellipse is seen to grow and shrink.
  const reach = Math.max(run.protection[row], run.major[row] * sigmas(0.95), run.error[row]) || 10;
  const half = 1.5 ** Math.ceil(Math.log(Math.max(reach, 0.02)) / Math.log(1.5));
  const view = {
    x: run.x[row] + (run.dx[row] || 0),
    y: run.y[row] + (run.dy[row] || 0),
    scale: (Math.min(canvas.clientWidth, canvas.clientHeight) / 2 - 30) / half,
  };
  const page = sheet(canvas, view), { pen } = page;
  drawCity(page, run);
  const [x, y] = truthAt(page, run, row);
  paint(pen, { stroke: TRUE, width: 3 }, () => {
    if (follows(run, row)) segment(pen, truthAt(page, run, row - 1), [x, y]);
    if (follows(run, row + 1)) segment(pen, [x, y], truthAt(page, run, row + 1));
  });
  if (run.error[row] >= 0) {
    const estimate = estimateAt(page, run, row);
    const radius = { stroke: ORANGE, width: 1.5, dash: [5, 5] };
    paint(pen, radius, () => disc(pen, estimate, run.protection[row] * view.scale));
    drawEllipse(page, run, row, 0.95, { fill: BLUE + "1f", stroke: BLUE, width: 1.5 });
    drawEllipse(page, run, row, 0.5, { fill: BLUE + "33", stroke: BLUE });
    paint(pen, { fill: BLUE, stroke: "white" }, () => disc(pen, estimate, 4.5));
  }
  paint(pen, { stroke: INK, width: 2.5 }, () => {
    segment(pen, [x - 7, y], [x + 7, y]);
    segment(pen, [x, y - 7], [x, y + 7]);
  });
  drawScaleBar(page);
}

const HISTORY_LEFT = 42;

// One vehicle's error and protection radius, from its first position to its last.
function drawHistory(canvas, run, rows, now) {
  const { pen, width, height } = sheet(canvas);
  const start = timeOf(run, rows[0]), span = timeOf(run, rows.at(-1)) - start || 1;
  const across = (time) => HISTORY_LEFT + ((time - start) / span) * (width - HISTORY_LEFT - 2);
  const [finest] = run.error_range_m;
  const decades = (metres) => Math.min(Math.max(Math.log10(metres / finest), -0.5), 3.3);
  const up = (metres) => height - 4 - ((decades(metres) + 0.5) / 3.8) * (height - 22);
  for (const metres of [1, 10, 100, 1000].map((times) => times * finest)) {
    paint(pen, { stroke: "#e6eaee" }, () => segment(pen, [HISTORY_LEFT, up(metres)], [width, up(metres)]));
    label(pen, lengthText(metres), HISTORY_LEFT - 6, up(metres) + 4, "right");
  }
  label(pen, "Its error (blue) and protection radius (orange) over time", HISTORY_LEFT, 11);
  for (const [values, stroke] of [[run.protection, ORANGE], [run.error, BLUE]]) {
    paint(pen, { stroke, width: 1.3 }, () => {
      for (const row of rows) {
        const joined = follows(run, row) && values[row - 1] >= 0;
        pen[joined ? "lineTo" : "moveTo"](across(timeOf(run, row)), up(values[row]));
      }
    });
  }
  if (now >= start && now <= start + span) {
    paint(pen, { stroke: LINK, width: 1.5 }, () => segment(pen, [across(now), 18], [across(now), height]));
  }
}

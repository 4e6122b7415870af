// The viewer's state, and the controls that change it.

const part = (id) => document.getElementById(id);

function showFacts(run, step, row) {
  const facts = {
    street: () => run.street_names[run.street[row]],
    error: () => lengthText(run.error[row]),
    protection: () => lengthText(run.protection[row]),
    speed: () => `${Math.round(3.6 * run.speed[row])} km/h`,
    stations: () => run.stations[row],
    sites: () => run.sites[row],
    los: () => run.los_sites[row],
  };
  for (const [id, fact] of Object.entries(facts)) part(id).textContent = row === undefined ? "–" : fact();
  const vehicles = run.rowsAt[step].length;
  const time = Number(run.times[step].toFixed(3));
  part("clock").textContent = `${time} s · ${vehicles} vehicle${vehicles === 1 ? "" : "s"}`;
}

function showKey(run) {
  part("ramp").style.background = `linear-gradient(to right, ${run.scale})`;
  for (const metres of [1, 10, 100].map((times) => times * run.error_range_m[0])) {
    const tick = part("ramp-ticks").appendChild(document.createElement("span"));
    tick.textContent = lengthText(metres);
    tick.style.left = `${100 * badness(run, metres)}%`;
    if (badness(run, metres) > 0) tick.style.transform = "translateX(-50%)";
  }
}

// The view that holds every true position and every site within the area.
function wholeView(run, canvas) {
  const box = [Infinity, -Infinity, Infinity, -Infinity];
  const hold = (x, y) => {
    [box[0], box[1]] = [Math.min(box[0], x), Math.max(box[1], x)];
    [box[2], box[3]] = [Math.min(box[2], y), Math.max(box[3], y)];
  };
  run.x.forEach((x, row) => hold(x, run.y[row]));
  run.site_names.forEach((_, site) => {
    const [x, y] = run.site_points.subarray(2 * site);
    if (Math.hypot(x, y) <= 1.5 * run.radius_m) hold(x, y);
  });
  const fit = (pixels, low, high) => (pixels - 36) / Math.max(high - low, 20);
  return {
    x: (box[0] + box[1]) / 2,
    y: (box[2] + box[3]) / 2,
    scale: Math.min(fit(canvas.clientWidth, box[0], box[1]), fit(canvas.clientHeight, box[2], box[3])),
  };
}

function startViewer(run) {
  const map = part("traffic"), slider = part("time"), chooser = part("vehicle");
  let view = wholeView(run, map), timer = null, frame = null;

  function drawStep() {
    const step = slider.valueAsNumber, vehicle = chooser.selectedIndex;
    const row = run.rowsAt[step].find((each) => run.vehicle[each] === vehicle);
    showFacts(run, step, row); // first, as the close-up takes the height that they leave
    drawTraffic(map, run, view, step, row);
    drawCloseUp(part("close-up"), run, row);
    drawHistory(part("history"), run, run.rowsOf[vehicle], run.times[step]);
  }

  function drawAll() {
    drawGround(part("ground"), run, view);
    drawStep();
  }

  function look(changed) {
    view = changed;
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(drawAll);
  }

  function choose(row) {
    chooser.selectedIndex = run.vehicle[row];
    slider.value = run.step[row];
    drawStep();
  }

  // Where the vehicle that is followed has left, another takes its place.
  function moveTo(step) {
    const rows = run.rowsAt[step];
    choose(rows.find((row) => run.vehicle[row] === chooser.selectedIndex) ?? rows[0]);
  }

  const chooseAt = (time) =>
    choose(least(run.rowsOf[chooser.selectedIndex], (row) => Math.abs(timeOf(run, row) - time)));

  const pointedAt = ({ offsetX, offsetY }) => [
    view.x + (offsetX - map.clientWidth / 2) / view.scale,
    view.y - (offsetY - map.clientHeight / 2) / view.scale,
  ];

  function zoom(factor, [x, y] = [view.x, view.y]) {
    const scale = Math.min(Math.max(view.scale * factor, 0.02), 2000), kept = view.scale / scale;
    look({ x: x + (view.x - x) * kept, y: y + (view.y - y) * kept, scale });
  }

  // A click takes the vehicle under it or, on a track, the time when it was driven.
  function pick([x, y]) {
    const pixels = (row) => Math.hypot(run.x[row] - x, run.y[row] - y) * view.scale;
    const present = least(run.rowsAt[slider.valueAsNumber], pixels);
    const row = pixels(present) < 12 ? present : least(run.rowsAt.flat(), pixels);
    if (pixels(row) < 20) choose(row);
  }

  let dragged = 0;
  map.onpointerdown = (event) => ((dragged = 0), map.setPointerCapture(event.pointerId));
  map.onpointerup = (event) => dragged < 4 && pick(pointedAt(event));
  map.onpointermove = (event) => {
    const [x, y] = pointedAt(event), { buttons, movementX, movementY } = event;
    const site = run.site_names.findIndex(
      (_, i) => Math.hypot(run.site_points[2 * i] - x, run.site_points[2 * i + 1] - y) * view.scale < 12,
    );
    map.title = site < 0 ? "Click a track, drag to move, Ctrl and scroll to zoom" : run.site_names[site];
    if (!buttons) return;
    dragged += Math.hypot(movementX, movementY);
    look({ ...view, x: view.x - movementX / view.scale, y: view.y + movementY / view.scale });
  };
  map.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls the page
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 200), pointedAt(event));
  };
  map.ondblclick = (event) => zoom(2, pointedAt(event));
  part("zoom-in").onclick = () => zoom(2);
  part("zoom-out").onclick = () => zoom(0.5);
  part("zoom-all").onclick = () => look(wholeView(run, map));
  part("history").onclick = ({ offsetX, target }) => {
    const rows = run.rowsOf[chooser.selectedIndex];
    const share = (offsetX - HISTORY_LEFT) / (target.clientWidth - HISTORY_LEFT);
    chooseAt(timeOf(run, rows[0]) * (1 - share) + timeOf(run, rows.at(-1)) * share);
  };
  part("play").onclick = ({ target }) => {
    const advance = () => moveTo((slider.valueAsNumber + 1) % run.times.length);
    timer = timer ? clearInterval(timer) : setInterval(advance, 200);
    target.textContent = timer ? "Pause" : "Play";
  };
  slider.oninput = drawStep;
  chooser.onchange = () => chooseAt(run.times[slider.valueAsNumber]);
  addEventListener("resize", () => look(view));

  for (const name of run.vehicle_names) chooser.add(new Option(name));
  slider.max = run.times.length - 1;
  showKey(run);
  choose(typicalRow(run));
  drawGround(part("ground"), run, view);
}

PENDING.push(readRun(part("viewer-data").textContent).then((run) => run.times.length && startViewer(run)));

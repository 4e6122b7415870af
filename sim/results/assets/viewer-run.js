// The run as the viewer reads it: an array for each column, vehicle by vehicle in time order.

const ARRAYS = { f4: Float32Array, f8: Float64Array, u4: Uint32Array };

async function unpack({ kind, packed }) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new ARRAYS[kind](await new Response(stream).arrayBuffer());
}

async function readRun(json) {
  const run = JSON.parse(json);
  const packed = Object.keys(run).filter((name) => run[name].packed);
  await Promise.all(packed.map(async (name) => (run[name] = await unpack(run[name]))));
  run.error = run.dx.map((dx, row) => Math.hypot(dx, run.dy[row])); // NaN without an estimate
  run.rowsAt = Array.from(run.times, () => []);
  run.rowsOf = Array.from(run.vehicle_names, () => []);
  run.rosterStart = [0];
  run.step.forEach((step, row) => {
    run.rowsAt[step].push(row);
    run.rowsOf[run.vehicle[row]].push(row);
    run.rosterStart.push(run.rosterStart[row] + run.roster_sizes[row]);
  });
  return run;
}

const timeOf = (run, row) => run.times[run.step[row]];
const rosterOf = (run, row) => run.rosters.subarray(run.rosterStart[row], run.rosterStart[row + 1]);

// Whether a row continues the one before it. A vehicle that leaves and returns is not joined up.
const follows = (run, row) =>
  row > 0 &&
  run.vehicle[row] === run.vehicle[row - 1] &&
  timeOf(run, row) - timeOf(run, row - 1) <= 1.5 * run.step_s;

const least = (items, cost) => items.reduce((a, b) => (cost(b) < cost(a) ? b : a));

// The report opens at a busy time, on a moving vehicle of middling error that many sites hear.
function typicalRow(run) {
  const busiest = least(run.rowsAt, (rows) => -rows.length);
  const busy = run.rowsAt.filter((rows) => rows.length >= 0.9 * busiest.length).flat();
  const moving = busy.filter((row) => run.error[row] >= 0 && run.speed[row] > 0.5);
  moving.sort((a, b) => run.error[a] - run.error[b]);
  const middling = moving.slice(0.45 * moving.length, 0.55 * moving.length + 1);
  return middling.length ? least(middling, (row) => -run.sites[row]) : busiest[0];
}

function lengthText(metres) {
  if (!Number.isFinite(metres)) return "no estimate";
  const rounded = Number(metres.toPrecision(2));
  return rounded < 1 ? `${Number((100 * rounded).toPrecision(2))} cm` : `${rounded} m`;
}

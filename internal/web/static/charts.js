// The stage graph and the task timeline.
import { h, here } from './dom.js';
import { bar, duration, number } from './parts.js';

const colours = 6;

export function stageColour(stages) {
  const order = new Map(stages.map((stage, i) => [stage.ID, i]));
  return id => `var(--stage-${(order.get(id) ?? id) % colours})`;
}

// A program of many jobs shows only the one in focus, with the stages that it reads.
function stagesToDraw(stages, focus) {
  const lastStages = stages.filter(s => !s.Reducers).length;
  if (lastStages <= 3) return stages;
  const wanted = new Set(stages.filter(s => s.Job === focus.Job).map(s => s.ID));
  for (const stage of stages.toReversed()) {
    if (wanted.has(stage.ID)) stage.Parents?.forEach(id => wanted.add(id));
  }
  return stages.filter(s => wanted.has(s.ID));
}

export function stageGraph(all, chosen, focus, colour) {
  const stages = stagesToDraw(all, focus), mostOperators = 4;
  const lines = Math.min(mostOperators, Math.max(...stages.map(s => s.Operators?.length ?? 0)));
  const width = 270, height = 86 + 18 * lines, gapX = 60, gapY = 14;

  // Parents come first, so one pass puts each stage to the right of its own, level with them if there is room.
  const places = new Map(), nextRow = [];
  for (const stage of stages) {
    const parents = (stage.Parents ?? []).map(id => places.get(id)).filter(Boolean);
    const column = Math.max(0, ...parents.map(p => p.column + 1));
    const row = Math.max(nextRow[column] ?? 0, parents.length && Math.min(...parents.map(p => p.row)));
    nextRow[column] = row + 1;
    places.set(stage.ID, { column, row, parents, x: column * (width + gapX), y: row * (height + gapY) });
  }
  const edge = (from, to) => {
    const x1 = from.x + width, y1 = from.y + height / 2, x2 = to.x - 1, y2 = to.y + height / 2;
    // An edge that skips columns runs under the stages between.
    const under = Math.max(from.y, to.y) + height + gapY / 2, half = gapX / 2;
    const route = to.column - from.column > 1 ?
      `C${x1 + half},${y1} ${x1 + 5},${under} ${x1 + gapX},${under} H${x2 - gapX} C${x2 - 15},${under} ${x2 - half - 10},${y2} ${x2},${y2}` :
      `C${x1 + half},${y1} ${x2 - half},${y2} ${x2},${y2}`;
    return h('path', { d: `M${x1},${y1} ${route} m-6,-4 l6,4 l-6,4` });
  };
  const node = stage => {
    const { x, y } = places.get(stage.ID), operators = stage.Operators ?? [];
    const source = operators.slice(0, 2 - mostOperators).findLast(o => o.Cached) ?? operators[0];
    const listed = operators.length <= mostOperators ? operators :
      [source, { Name: `… ${operators.length - mostOperators + 1} more` }, ...operators.slice(2 - mostOperators)];
    return h('a.node', {
      href: here({ stage: stage === chosen ? '' : stage.ID, offset: 0 }), 'aria-current': stage === chosen, 'data-focus': stage === focus && stage.ID, 'data-state': stage.State || 'waiting',
      title: operators.map(o => o.Name).join('\n'), style: `left:${x}px;top:${y}px;width:${width}px;height:${height}px;--c:${colour(stage.ID)}`,
    },
      h('strong', h('span.swatch', stage.ID), stage.Name),
      h('ul', listed.map(o => h('li', o.Cached && h('em', 'cached'), o.Name))),
      bar(stage.Progress, stage.State),
      h('small', h('span', `${number(stage.Done)} of ${number(stage.Tasks)} tasks`, stage.Failed > 0 && h('b', ` · ${number(stage.Failed)} failed`)),
        h('span', stage.State ? duration(stage.Seconds) : 'not started')));
  };
  return h('div.graph', h('div', { style: `width:${nextRow.length * (width + gapX) - gapX}px;height:${Math.max(...nextRow) * (height + gapY)}px` },
    h('svg', [...places.values()].map(to => to.parents.map(from => edge(from, to)))), stages.map(node)));
}

function ticks(from, to) {
  const rough = (to - from) / 8, unit = rough >= 3600 ? 3600 : rough >= 30 ? 60 : 1;
  const power = unit * 10 ** Math.floor(Math.log10(rough / unit));
  const step = power * ([1, 2, 5].find(n => n * power >= rough) ?? 10), values = [];
  for (let i = Math.ceil(from / step); i * step <= to; i++) values.push(i * step);
  return values;
}

export function timelineChart({ From, To, Hosts }, colour) {
  const span = Math.max(To - From, 1e-6), at = time => 100 * (time - From) / span;
  const lanes = Hosts.reduce((n, host) => n + host.Lanes, 0), pitch = Math.max(3, Math.min(18, Math.floor(380 / lanes)));
  const attempt = b => h('a', {
    href: here({ attempt: b.Attempt }), 'data-state': b.State, tabindex: -1,
    title: `${b.Count > 1 ? `${b.Count} attempts from task` : 'Task'} ${b.Index} of stage ${b.Stage}: ${b.State}, ${duration(b.End - b.Start)}`,
    style: `left:${at(b.Start)}%;width:${at(b.End) - at(b.Start)}%;top:${6 + b.Lane * pitch}px;height:${pitch - (pitch > 6 ? 3 : 1)}px;--c:${colour(b.Stage)}`,
  });
  return h('div.timeline', { 'data-dense': Hosts.some(host => host.Bars.length > 150 * host.Lanes || host.Bars.some(b => b.Count > 1)) },
    h('div.axis', ticks(From, From + span).map(time => h('span', { style: `left:${at(time)}%` }, h('span', duration(time))))),
    Hosts.map(host => h('div.host', h('span', { title: host.Host }, host.Host), h('div', { style: `height:${host.Lanes * pitch + 9}px` }, host.Bars.map(attempt)))));
}

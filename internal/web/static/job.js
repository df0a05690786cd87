// A program's page: first why it failed or is slow, then the evidence.
import { api, h, here, query, withQuery } from './dom.js';
import { stageColour, stageGraph, timelineChart } from './charts.js';
import { badge, bytes, callout, card, choices, counterList, duration, empty, facts, jobPath, meter, number, pager, plural, sum, table, tile, when } from './parts.js';

const pageSize = 10;
const findingTitles = {
  skew: 'Skewed key', straggler: 'Slow host', spill: 'Spilling', unsplittable: 'Unsplittable input', recomputed: 'Not cached', 'cache-full': 'Cache full',
};
const localities = { cache: 'next to their cache', node: 'next to their data', rack: 'in its rack', any: 'away from their data' };

const framework = (of, name) => of.Counters?.['Map-Reduce Framework']?.[name] ?? 0;
const files = (of, name) => of.Counters?.['File System Counters']?.[name] ?? 0;

export async function jobPage(id) {
  const path = jobPath(id), { stage, stages, state = '', order = 'slowest', attempt } = query(), offset = +query().offset || 0;
  // The job comes first: once it has ended, whatever is fetched afterwards is final too.
  const job = await api(path, { stages });
  const [timeline, attempts, opened] = await Promise.all([
    api(path + '/timeline', { stage }),
    api(path + '/attempts', { stage, state, order, offset, limit: pageSize }),
    attempt && api(`${path}/attempts/${encodeURIComponent(attempt)}`)]);
  const chosen = job.Stages.find(s => s.ID === +stage), colour = stageColour(job.Stages);
  const focus = chosen ?? job.Stages.findLast(s => s.State === 'running') ?? job.Stages.toSorted((a, b) => b.Seconds - a.Seconds)[0];
  const scope = stage && h('a.chip', { href: here({ stage: '', offset: 0 }), title: 'Show all stages' }, `Stage ${stage} ×`);
  return {
    title: job.Name,
    settled: job.State !== 'running' && job.State !== 'lost',
    body: [
      heading(job, path),
      h('div.callouts', causes(job)),
      tiles(job),
      card('Stages', plural(job.Stages.length + job.EarlierStages, 'stage') + ' in ' + plural(job.Jobs, 'job'),
        focus ? stageGraph(job.Stages, chosen, focus, colour) : empty('The program has not submitted any work.')),
      card('Timeline', scope, timeline.Hosts.length ? timelineChart(timeline, colour) : empty('No task has started.')),
      h('div', focus && [stageTable(job, chosen, colour), stageDetail(focus)]),
      card('Attempts', [scope,
        choices('state', state, { '': 'All', running: 'Running', failed: 'Failed' }),
        choices('order', order, { slowest: 'Slowest', largest: 'Largest', task: 'In order' })],
        attempts.Total ? attemptTable(attempts.Attempts) : empty('There are none.'), pager(offset, pageSize, attempts.Total)),
      card('Counters', null, Object.keys(job.Counters).length ? counterList(job.Counters) : empty('Nothing has been counted.')),
      card('Settings', null, facts([['Command', job.Command?.join(' ')], ...Object.entries(job.Settings ?? {})])),
      h('div', job.Notices?.length > 0 && card('Notices', null, facts(job.Notices.map(n => [when(n.Time), n.Message])))),
      opened && drawer(opened, path),
    ],
  };
}

const profileLink = (path, attempt) =>
  h('a.button', { href: withQuery(`/api${path}/profile`, { seconds: 10, attempt }), target: '_self', title: 'Samples for 10 s, and saves a file for go tool pprof' }, 'CPU profile');

function heading(job, path) {
  return h('div.heading',
    h('div', h('h1', h('span', job.Name), badge(job.State)),
      h('p', h('span.mono', job.ID), ` · started ${when(job.Started)} by ${job.User}`, job.Local ? ' · local, ' : ' · ', plural(job.Capacity.Slots, 'slot'))),
    job.State === 'running' && h('div.actions', profileLink(path), h('button.button.danger', { 'data-kill': path }, 'Kill')));
}

const rerun = attempt => attempt.Rerun && h('div.rerun', h('p', 'To run just this task again, locally and publishing nothing:'),
  h('div.command', h('code', attempt.Rerun), h('button.button', { 'data-copy': attempt.Rerun }, 'Copy')));

function causes(job) {
  const [failure] = job.Failures ?? [], failed = sum(job.Stages, s => s.Failed), notice = job.Notices?.at(-1);
  const logLink = failure && h('a.log-link', { href: here({ attempt: failure.ID }) }, 'Open its log');
  const stalled = job.State === 'running' && !job.Stages.some(s => s.Running);
  return [
    job.Error && callout(job.State === 'failed' ? 'bad' : 'plain', job.State, h('p.message', job.Error), job.State === 'failed' && [logLink, failure && rerun(failure)]),
    failure && job.State !== 'failed' && callout('plain', plural(failed || 1, 'failed attempt'),
      h('p', h('span.clamp', `Task ${failure.Index} of ${failure.StageName} failed on ${failure.Host}: ${failure.Error}`), logLink)),
    stalled && notice && callout('plain', 'Last notice', h('p', notice.Message)),
    job.Findings.map(f => callout('warn', findingTitles[f.Kind] ?? f.Kind, h('p', f.Problem),
      h('p.remedy', f.Remedy, ' ', h('a', { href: here({ stage: f.Stage, offset: 0 }) }, `See stage ${f.Stage}`)))),
  ];
}

function tiles(job) {
  const started = job.Stages.filter(s => s.State || job.State === 'running'), total = field => sum(started, s => s[field]);
  const near = sum(started, s => (s.Locality.node ?? 0) + (s.Locality.cache ?? 0)), placed = sum(started, s => sum(Object.values(s.Locality), n => n));
  const hits = framework(job, 'Cached partitions read'), misses = framework(job, 'Cached partitions computed');
  const written = files(job, 'Bytes Written'), remote = framework(job, 'Remote shuffle bytes'), spilled = framework(job, 'Spilled bytes');
  return h('div.tiles',
    tile('Time', duration(job.Seconds), `${duration(total('TaskSeconds'))} of task time`),
    tile('Tasks', [number(total('Done')), h('small', ` of ${number(total('Tasks'))}`)], `${number(total('Running'))} running, ${number(total('Failed'))} failed`),
    tile('Read', bytes(files(job, 'Bytes Read')), written ? `${bytes(written)} written` : plural(framework(job, 'Map input records'), 'record')),
    tile('Shuffled', bytes(framework(job, 'Reduce shuffle bytes')), [remote && `${bytes(remote)} remote`, spilled && `${bytes(spilled)} spilled`].filter(Boolean).join(', ') || 'nothing spilled'),
    placed > 0 && tile('Locality', `${Math.floor(100 * near / placed)}%`, 'ran next to their data'),
    hits + misses > 0 && tile('Cache hits', `${Math.floor(100 * hits / (hits + misses))}%`, `of ${plural(hits + misses, 'partition')}`));
}

function stageTable(job, chosen, colour) {
  const more = job.EarlierStages > 0 && (query().stages ? `${number(job.EarlierStages)} earlier stages are no longer kept` :
    h('a', { href: here({ stages: 2000 }) }, `Show ${number(job.EarlierStages)} earlier stages`));
  return card('Stage figures', more, h('div.tall', table(job.Stages, [
    ['Stage', s => [h('span.swatch', { style: `--c:${colour(s.ID)}` }, s.ID), h('a', { href: here({ stage: s.ID, offset: 0 }) }, s.Name)], 'wide'],
    ['Tasks', s => meter(s.Progress, `${number(s.Done)} of ${number(s.Tasks)}`, s.State)],
    ['Took', s => s.State ? duration(s.Seconds) : '–', 'num'],
    ['Median task', s => s.Done ? duration(s.Durations.Median) : '–', 'num'],
    ['Slowest', s => s.Done ? duration(s.Durations.Max) : '–', 'num'],
    ['Read', s => bytes(files(s, 'Bytes Read')), 'num'],
    ['Shuffle in', s => bytes(framework(s, 'Reduce shuffle bytes')), 'num'],
    ['Shuffle out', s => bytes(framework(s, 'Map output bytes')), 'num'],
    ['Spilled', s => bytes(framework(s, 'Spilled bytes')), 'num'],
    ['Cached', s => bytes(s.CachedBytes), 'num'],
  ], s => ({ 'aria-current': s === chosen }))));
}

function stageDetail(stage) {
  const rows = [['Duration', stage.Durations, duration], ['Input size', stage.Sizes, bytes]];
  const points = { Min: 'Least', P25: '25%', Median: 'Median', P75: '75%', P95: '95%', Max: 'Most' };
  const placement = Object.entries(stage.Locality).map(([kind, n]) => `${number(n)} ${localities[kind] ?? kind}`).join(', ');
  return card(`Tasks of stage ${stage.ID}: ${stage.Name}`, placement, !stage.Done ? empty('None has finished.') : table(rows, [
    ['', ([name]) => name],
    ['Spread', ([, q]) => boxPlot(q), 'wide'],
    ...Object.entries(points).map(([point, label]) => [label, ([, q, format]) => format(q[point]), 'num']),
  ]));
}

function boxPlot(q) {
  const span = (kind, from, to) => h('span.' + kind, { style: `left:${100 * from / q.Max}%;width:${100 * (to - from) / q.Max}%` });
  return q.Max > 0 && h('span.boxplot', span('whisker', q.Min, q.Max), span('box', q.P25, q.P75), span('median', q.Median, q.Median));
}

function attemptTable(attempts) {
  return table(attempts, [
    ['Attempt', a => h('a', { href: here({ attempt: a.ID }) }, a.ID), 'mono'],
    ['Stage', a => a.Stage, 'num'],
    ['Task', a => a.Index, 'num'],
    ['State', a => [badge(a.State), a.Speculative && badge('plain', 'copy')]],
    ['Host', a => a.Host],
    ['Took', a => duration(a.Seconds), 'num'],
    ['Size', a => bytes(a.Bytes), 'num'],
    ['Input or error', a => h('span.clip', { title: a.Error ?? a.Input }, a.Error ?? a.Status ?? a.Input), 'wide'],
  ]);
}

function drawer(a, path) {
  const close = here({ attempt: '' }), running = a.State === 'running';
  const block = (title, text, kind = '') => text && [h('h3', title), h('pre.' + kind, text)];
  return h('div.overlay', h('a.backdrop', { href: close, 'aria-label': 'Close' }), h('aside.drawer', { role: 'dialog', 'aria-label': a.ID },
    h('div.heading', h('div', h('h1', `Task ${a.Index}, try ${a.Try + 1}`, badge(a.State)), h('p', `Stage ${a.Stage}: ${a.StageName}`)),
      h('div.actions', running && profileLink(path, a.ID), h('a.button.close', { href: close }, 'Close'))),
    facts([['Attempt', a.ID], ['Host', a.Tracker ?? a.Host], ['Started', when(a.Started)], ['Time', duration(a.Seconds)],
      a.Input && ['Input', a.Input], running && a.Size > 0 && ['Read', `${Math.floor(100 * a.Progress)}%`], a.Status && ['Status', a.Status]]),
    block('Error', a.Error, 'error'), rerun(a),
    block('End of its log', a.Log ?? (running ? 'It appears here when the attempt ends.' : 'Nothing was logged.'), 'log'),
    block('Stack', a.Stack), counterList(a.Counters)));
}

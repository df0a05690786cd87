// The front page: trackers, and programs that run, wait or have ended.
import { api, h, query } from './dom.js';
import { badge, bar, bytes, card, choices, duration, empty, jobPath, meter, number, pager, plural, secondsSince, sum, table, tile, when } from './parts.js';
import { storageHealth } from './storage.js';

const pageSize = 25;

export async function clusterPage(site) {
  const [cluster, jobs, storage] = await Promise.all([
    api('/cluster'), api('/jobs'), site.Storage && api('/storage').catch(error => ({ Unreachable: error.message }))]);
  const scheduled = cluster?.Programs ?? [];
  const isScheduled = job => scheduled.some(p => p.ID === job.ID);
  const running = [...scheduled, ...jobs.filter(job => job.State === 'running' && !isScheduled(job))];
  return {
    title: cluster ? 'Cluster' : 'History',
    body: [
      cluster && tiles(cluster, storage),
      card('Running', null, running.length ? runningTable(running) : empty('Nothing is running.')),
      cluster && card('Tasktrackers', null, cluster.Trackers?.length ? trackerTable(cluster.Trackers) : empty('No tasktracker is connected. Start them with start-mapred.sh.')),
      history(jobs.filter(job => job.State !== 'running' && !isScheduled(job))),
    ],
  };
}

function tiles(cluster, storage) {
  const trackers = cluster.Trackers ?? [], programs = cluster.Programs ?? [];
  const total = field => sum(trackers, t => t[field]), queued = programs.filter(isQueued).length;
  const health = storage && storageHealth(storage);
  return h('div.tiles',
    tile('Tasktrackers', number(trackers.length), `up for ${duration(secondsSince(cluster.Started))}`),
    tile('Slots in use', [number(total('Running')), h('small', ` of ${number(total('Slots'))}`)], bar(total('Running') / total('Slots'))),
    tile('Executor memory', [total('Reserved') ? bytes(total('Reserved')) : '0', h('small', ` of ${bytes(total('Memory'))}`)], bar(total('Reserved') / total('Memory'))),
    tile('Programs running', number(programs.length - queued), `${number(queued)} queued`),
    health && tile('Storage', h('a', { href: '/storage', 'data-tone': health.tone }, health.word), health.brief));
}

const isQueued = program => program.Pending > 0 && !program.Running;
const nameCell = job => [h('a', { href: jobPath(job.ID) }, job.Name || job.ID), h('div.id', job.ID)];

function runningTable(programs) {
  const progress = p => {
    const total = p.Done + p.Running + p.Pending;
    return p.Waiting || (total > 0 && meter(p.Done / total, `${number(p.Done)} of ${plural(total, 'task')}`));
  };
  return table(programs, [
    ['Job', nameCell, 'wide'],
    ['State', p => badge(isQueued(p) ? 'queued' : 'running')],
    ['User', p => p.User],
    ['Progress', progress],
    ['Slots', p => p.Local ? 'local' : p.Running, 'num'],
    ['Time', p => duration(secondsSince(p.Started)), 'num'],
  ]);
}

function trackerTable(trackers) {
  return table(trackers.toSorted((a, b) => a.Address.localeCompare(b.Address, undefined, { numeric: true })), [
    ['Address', t => t.Address, 'mono'],
    ['Rack', t => t.Rack],
    ['State', t => badge(t.Draining ? 'draining' : t.SetAside ? 'set aside' : 'live')],
    ['Slots', t => meter(t.Running / t.Slots, `${t.Running} of ${t.Slots}`)],
    ['Memory', t => meter(t.Reserved / t.Memory, `${t.Reserved ? bytes(t.Reserved) : 0} of ${bytes(t.Memory)}`)],
    ['Executors', t => t.Executors, 'num'],
  ]);
}

function history(all) {
  const state = query().state ?? '', offset = +query().offset || 0;
  const jobs = all.filter(job => !state || job.State === state);
  return card('History', choices('state', state, { '': 'All', succeeded: 'Succeeded', failed: 'Failed', killed: 'Killed' }),
    !jobs.length ? empty(state ? `No job has ${state === 'killed' ? 'been killed' : state}.` : 'No job has ended yet.') : table(jobs.slice(offset, offset + pageSize), [
      ['Job', nameCell],
      ['State', job => badge(job.State)],
      ['', job => h('span.clip', { title: job.Error }, job.Error), 'wide'],
      ['User', job => job.User],
      ['Ran', job => job.Local ? 'locally' : 'on the cluster'],
      ['Started', job => when(job.Started)],
      ['Took', job => duration(job.Seconds), 'num'],
    ]), pager(offset, pageSize, jobs.length));
}

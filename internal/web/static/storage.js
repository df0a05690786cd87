// The namenode's pages: datanodes and block health, and the file browser.
import { api, h, query, withQuery } from './dom.js';
import { badge, bar, bytes, callout, card, duration, empty, facts, meter, number, pager, plural, secondsSince, table, tile, when } from './parts.js';

const pageSize = 100;

// storageHealth names the worst thing that is true of the file system.
export function storageHealth(s) {
  const nodes = s.Datanodes ?? [], dead = nodes.filter(n => n.Liveness !== 'live' && n.Service !== 'decommissioned').length, live = nodes.filter(n => n.Liveness === 'live').length;
  const verdicts = [
    [s.Unreachable, 'bad', 'Unreachable', 'the namenode does not answer', ''],
    [s.SafeMode, 'warn', 'Safe mode', 'nothing can be written', s.SafeMode],
    [s.Missing, 'bad', 'Data missing', `${plural(s.Missing, 'block')} with no replica`, 'Bring back the datanodes that held them. millrace fsck / names the files.'],
    [!live, 'bad', 'No datanodes', 'none is live', 'Start them with start-dfs.sh.'],
    [s.Corrupt, 'warn', 'Repairing', `${plural(s.Corrupt, 'block')} with a corrupt replica`, 'They are being copied again from good replicas.'],
    [dead, 'warn', 'Degraded', `${plural(dead, 'datanode')} down`, 'Their blocks are copied to the others, where there are enough.'],
    [s.UnderReplicated, 'warn', 'Few copies', `${plural(s.UnderReplicated, 'block')} under-replicated`,
      `Copies are made as soon as there is a datanode for them. There ${live === 1 ? 'is 1' : `are ${live}`}.`],
    [true, 'good', 'Healthy', `${plural(live, 'datanode')}, ${bytes(s.Remaining)} free`, ''],
  ];
  const [, tone, word, brief, advice] = verdicts.find(([applies]) => applies);
  return { tone, word, brief, advice };
}

export async function storagePage() {
  const s = await api('/storage'), nodes = s.Datanodes ?? [], health = storageHealth(s);
  return {
    title: 'Storage',
    body: [
      h('div.callouts', health.advice && callout(health.tone, health.word, h('p', health.brief[0].toUpperCase() + health.brief.slice(1) + '.'), h('p.remedy', health.advice))),
      h('div.tiles',
        tile('Health', h('span', { 'data-tone': health.tone }, health.word), health.brief),
        tile('Free', [bytes(s.Remaining), h('small', ` of ${bytes(s.Capacity)}`)], bar(1 - s.Remaining / s.Capacity)),
        tile('Stored', s.Used ? bytes(s.Used) : '0', 'with every replica'),
        tile('Files and directories', number(s.Inodes), `${plural(s.Blocks, 'block')}, ${number(s.OpenFiles)} being written`),
        tile('Missing blocks', number(s.Missing), `${number(s.UnderReplicated)} under-replicated, ${number(s.Corrupt)} corrupt`)),
      card('Datanodes', null, !nodes.length ? empty('No datanode has registered.') : table(nodes, [
        ['Address', n => n.Address, 'mono'],
        ['Rack', n => n.Rack],
        ['State', n => [badge(n.Liveness), n.Service !== 'in service' && badge(n.Service)]],
        ['Disk', n => meter(1 - n.Remaining / n.Capacity, `${bytes(n.Remaining)} free of ${bytes(n.Capacity)}`)],
        ['Stored', n => bytes(n.Used), 'num'],
        ['Blocks', n => number(n.Blocks), 'num'],
        ['Last heard', n => new Date(n.LastContact) > 0 ? `${duration(secondsSince(n.LastContact))} ago` : 'never', 'num'],
      ])),
    ],
  };
}

const fileLink = (path, label) => h('a', { href: withQuery('/files', { path }) }, label);

export async function filesPage() {
  const offset = +query().offset || 0, names = (query().path ?? '').split('/').filter(Boolean), path = '/' + names.join('/');
  const crumbs = h('span.crumbs', fileLink('/', 'root'), names.map((name, i) => [' / ', fileLink('/' + names.slice(0, i + 1).join('/'), name)]));
  const file = await api('/files', { path, offset, limit: pageSize }).catch(error => ({ Error: error.message }));
  const body = file.Error ? card(crumbs, null, empty(file.Error)) : file.IsDir ? directory(file, crumbs, offset) : content(file, crumbs, offset);
  return { title: path, body, settled: true };
}

function directory(dir, crumbs, offset) {
  return card(crumbs, `reading as ${dir.User}`, !dir.Entries ? empty('The directory is empty.') : table(dir.Entries, [
    ['Name', e => fileLink(e.Path, e.Path.split('/').pop() + (e.IsDir ? '/' : '')), 'wide'],
    ['Size', e => bytes(e.Size), 'num'],
    ['Replicas', e => e.Replication || '', 'num'],
    ['Mode', e => e.Mode, 'mono'],
    ['Owner', e => `${e.Owner}:${e.Group}`],
    ['Modified', e => when(e.Modified)],
  ]), pager(offset, pageSize, dir.Total));
}

function content(file, crumbs, offset) {
  return [
    card(crumbs, `reading as ${file.User}`, facts([
      ['Size', `${number(file.Size)} bytes`], ['Replicas', file.Replication], ['Access', `${file.Mode} ${file.Owner}:${file.Group}`], ['Modified', when(file.Modified)]])),
    file.Blocks && card('Blocks', null, table(file.Blocks, [
      ['Offset', b => number(b.Offset), 'num'],
      ['Size', b => bytes(b.Length), 'num'],
      ['Hosts', b => b.Hosts?.join(', ') || badge('failed', 'missing'), 'wide'],
    ]), pager(offset, pageSize, file.Total)),
    card('Start of the file', null, file.Preview ? h('pre.preview', file.Preview) : empty(file.Binary ? 'It is not text.' : 'It is empty.')),
  ];
}

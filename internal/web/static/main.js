// Chooses the page, and keeps it fresh.
import { api, h, here, morph } from './dom.js';
import { clusterPage } from './cluster.js';
import { jobPage } from './job.js';
import { callout, card } from './parts.js';
import { filesPage, storagePage } from './storage.js';

const refreshMillis = 1000;
let site, timer, shown, focused, turn = 0;

// A page resolves to {title, body, settled}. One that is settled will not change by itself.
function load() {
  const [, section, id] = location.pathname.split('/');
  if (section === 'jobs') return jobPage(decodeURIComponent(id));
  if (section === 'files') return filesPage();
  if (site.Jobs && !section) return clusterPage(site);
  if (site.Storage) return storagePage();
  const links = h('p.empty', 'This daemon has a ', h('a', { href: '/health', target: '_self' }, 'health check'), ' and ', h('a', { href: '/metrics', target: '_self' }, 'metrics'), '.');
  return { title: site.Role, body: card(site.Role, null, links), settled: true };
}

function navigation() {
  const section = location.pathname.split('/')[1] || (site?.Jobs ? 'jobs' : 'storage');
  const link = (label, href) => site?.[label] && h('a', { href, 'aria-current': label.toLowerCase() === section }, label);
  return h('nav', h('div',
    h('a.brand', { href: '/' }, h('img', { src: '/static/icon.svg', alt: '' }), 'Millrace'),
    link('Jobs', '/'), link('Storage', '/storage'), link('Files', '/files'),
    h('span.where', site && [site.Role, site.Host].filter(Boolean).join(' on '))));
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn, url = location.href;
  let page, problem;
  try {
    site ??= await api('/site');
    page = await load();
  } catch (error) {
    problem = callout('bad', error instanceof TypeError ? 'No connection' : 'Error', error.message);
  }
  if (mine !== turn) return;
  const app = document.getElementById('app');
  if (page || shown !== url) {
    document.title = page ? `${page.title} · Millrace` : 'Millrace';
    morph(app, h('div', { id: 'app' }, navigation(), h('aside.problem', problem), h('main', page?.body)));
    shown = url;
    followFocus();
  } else {
    morph(app.querySelector('.problem'), h('aside.problem', problem)); // What was last known stays in view.
  }
  if (!page?.settled && !document.hidden) timer = setTimeout(refresh, refreshMillis);
}

// followFocus scrolls a long stage graph to the stage of interest, when that changes.
function followFocus() {
  const node = document.querySelector('[data-focus]'), graph = node?.closest('.graph');
  if (node && focused !== node.dataset.focus && (node.offsetLeft < graph.scrollLeft || node.offsetLeft + node.offsetWidth > graph.scrollLeft + graph.clientWidth)) {
    graph.scrollLeft = node.offsetLeft - (graph.clientWidth - node.offsetWidth) / 2;
  }
  focused = node?.dataset.focus;
}

function go(url) {
  if (new URL(url, location.href).pathname !== location.pathname) scrollTo(0, 0);
  history.pushState(null, '', url);
  refresh();
}

async function kill(path) {
  if (!confirm('Kill this job? Output that it has not yet published is discarded.')) return;
  await api(path + '/kill', {}, 'POST').catch(error => alert(error.message));
  refresh();
}

addEventListener('click', event => {
  const target = event.target.closest('a[href], button');
  if (target?.dataset.kill) {
    kill(target.dataset.kill);
  } else if (target?.dataset.copy) {
    getSelection().selectAllChildren(target.previousSibling);
    navigator.clipboard?.writeText(target.dataset.copy);
  } else if (target?.href && !target.target && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    go(target.href);
  }
});
addEventListener('keydown', event => event.key === 'Escape' && document.querySelector('.drawer') && go(here({ attempt: '' })));
addEventListener('popstate', refresh);
document.addEventListener('visibilitychange', refresh);

history.replaceState(null, '', here({ token: '' })); // The cookie has it now.
refresh();

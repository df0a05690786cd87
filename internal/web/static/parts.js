// Formats and small components that the pages share.
import { h, here } from './dom.js';

export const number = n => (n ?? 0).toLocaleString('en-US');
export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
export const secondsSince = time => Math.max(0, (Date.now() - new Date(time)) / 1000);
export const jobPath = id => '/jobs/' + encodeURIComponent(id);

export function bytes(n) {
  if (!n) return '–';
  const power = Math.max(0, Math.min(5, Math.floor(Math.log2(n) / 10))), value = n / 1024 ** power;
  return `${value.toFixed(power && value < 100 ? 1 : 0)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'][power]}`;
}

export function duration(s) {
  if (s < 0.01) return `${+(s * 1000).toPrecision(2)} ms`;
  if (s < 1) return `${Math.round(s * 1000)} ms`;
  if (s < 60) return `${s.toFixed(1)} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min ${Math.floor(s % 60)} s`.replace(' 0 s', '');
  return `${Math.floor(s / 3600)} h ${Math.floor(s % 3600 / 60)} min`.replace(' 0 min', '');
}

const clock = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' });
export const when = time => clock.format(new Date(time));

export const badge = (state, label = state) => h('span.badge', { 'data-state': state }, label);
export const empty = text => h('p.empty', text);
export const bar = (fraction, state) => h('span.bar', { 'data-state': state }, h('span', { style: `width:${100 * Math.min(1, fraction || 0)}%` }));
export const meter = (fraction, label, state) => h('span.meter', bar(fraction, state), h('span', label));
export const card = (title, aside, ...body) => h('section.card', h('header', h('h2', title), h('div.aside', aside)), body);
export const tile = (label, value, detail) => h('div.tile', h('div.label', label), h('div.value', value), h('div.detail', detail));
export const callout = (tone, title, ...body) => h('div.callout', { 'data-tone': tone }, h('strong', title), h('div', body));
export const facts = pairs => h('dl.facts', pairs.filter(Boolean).map(([name, value]) => [h('dt', name), h('dd', value)]));

// A column is [heading, cell(row), class].
export function table(rows, columns, rowAttributes = () => ({})) {
  return h('div.scroll', h('table',
    h('thead', h('tr', columns.map(([heading, , kind = '']) => h(kind === 'num' ? 'th.num' : 'th', heading)))),
    h('tbody', rows.map(row => h('tr', rowAttributes(row), columns.map(([, cell, kind = '']) => h('td.' + kind, [cell(row)])))))));
}

// choices links to each value of a query parameter.
export function choices(name, current, labels) {
  return h('span.choices', Object.entries(labels).map(([value, label]) =>
    h('a', { href: here({ [name]: value, offset: 0 }), 'aria-current': value === current }, label)));
}

export function pager(offset, size, total) {
  return total > size && h('footer',
    `${number(offset + 1)}–${number(Math.min(total, offset + size))} of ${number(total)}`,
    offset > 0 && h('a.button', { href: here({ offset: Math.max(0, offset - size) }) }, 'Previous'),
    offset + size < total && h('a.button', { href: here({ offset: offset + size }) }, 'Next'));
}

export function counterList(counters) {
  return h('div.counters', Object.entries(counters ?? {}).map(([group, values]) =>
    h('div', h('h3', group), h('dl', Object.entries(values).map(([name, n]) => h('div', h('dt', name), h('dd', number(n))))))));
}

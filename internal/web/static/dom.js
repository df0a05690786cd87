// Builds and updates elements. Strings only ever become text nodes or attribute values.

const svgTags = new Set(['svg', 'path']);

// h('td.num', {title}, ...children). Attributes and children that are null, false or '' are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (present(value)) setAttribute(element, name, value);
    }
  }
  classes.filter(Boolean).forEach(name => element.classList.add(name));
  for (const child of children.flat(Infinity)) {
    if (present(child)) element.append(child);
  }
  return element;
}

const present = value => value != null && value !== false && value !== '';

function setAttribute(element, name, value) {
  // The content security policy allows styles only through the object model.
  if (name === 'style') element.style.cssText = value;
  else element.setAttribute(name, value);
}

// morph makes old look like fresh by the least change, so that a refresh keeps selection, focus and scrolling.
export function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const { name } of [...old.attributes]) {
    if (name !== 'open' && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  const had = [...old.childNodes], wanted = [...fresh.childNodes];
  wanted.forEach((child, i) => had[i] ? morph(had[i], child) : old.append(child));
  had.slice(wanted.length).forEach(child => child.remove());
}

export async function api(path, parameters = {}, method = 'GET') {
  const response = await fetch(withQuery('/api' + path, parameters), { method });
  if (response.ok) return response.json();
  throw new Error(response.headers.get('Content-Type') === 'application/json' ? (await response.json()).Error : await response.text());
}

export function withQuery(path, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return query ? `${path}?${query}` : path;
}

// A page's whole state is its URL's query, so every view can be linked to.
export const query = () => Object.fromEntries(new URLSearchParams(location.search));
export const here = changes => withQuery(location.pathname, { ...query(), ...changes });

// Splits a MIME multipart message into its parts, with offsets, and finds what Go's parser refuses. Also writes one.

export interface MimePart {
  /** In lower case and without parameters; empty if the part names none. */
  type: string;
  /** In lower case. */
  encoding: string;
  /** Where its boundary line starts. */
  offset: number;
  bodyStart: number;
  bodyEnd: number;
}

export interface MimeFault {
  offset: number;
  message: string;
  fix: string;
}

export interface Multipart {
  parts: MimePart[];
  faults: MimeFault[];
  boundary?: string;
}

interface Line {
  text: string;
  offset: number;
}

interface Headers {
  values: Map<string, string>;
  /** The index of the body's first line. */
  end: number;
}

const HEADER = /^([\w-]+):(.*)$/;
/** These look like headers, but begin a body whose blank line was forgotten. */
const BODY_KEY = /^(apiVersion|kind|spec):/;
const BOUNDARY = /;\s*boundary\s*=\s*(?:"([^"]+)"|([^\s;"]+))/i;
/** Nearly the longest that a message allows, since every line break counts towards the size of user data. */
const LONG_LINE = /.{996}(?!$)/g;
const NEEDS_QUOTES = /[()<>@,:\\/[\]?=]/;

/** The text has `\n` line ends. It reads on after a fault, so that the parts can still be checked. */
export function splitMultipart(text: string): Multipart {
  const lines = linesOf(text);
  const faults: MimeFault[] = [];
  const first = lines.findIndex((line) => HEADER.test(line.text));
  if (first !== 0) {
    const message = 'MIME must begin with its headers, and this text does not.';
    faults.push({ offset: 0, message, fix: 'Remove the blank lines, comments or blanks before the first header.' });
  }
  if (first < 0) return { parts: [], faults };
  const headers = readHeaders(lines, first, faults);
  const boundary = boundaryIn(headers.values.get('content-type') ?? '', faults);
  if (boundary === undefined) return { parts: [], faults };
  return { parts: partsIn(lines.slice(headers.end), boundary, faults), faults, boundary };
}

export interface NewPart {
  type: string;
  body: string;
  /** The body is base64 already. */
  isBase64?: boolean;
}

export function writeMultipart(parts: readonly NewPart[]): string {
  let boundary = '//';
  while (parts.some(({ body }) => body.includes(`--${boundary}`))) boundary += '/';
  const headers = `MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="${boundary}"\n\n`;
  return `${headers}${writeParts(parts, boundary)}--${boundary}--\n`;
}

/** The line break before a boundary belongs to the boundary, so each body gets one more. */
export function writeParts(parts: readonly NewPart[], boundary: string): string {
  const texts = parts.map(({ type, body, isBase64 }) => {
    const rest = isBase64 ? `Content-Transfer-Encoding: base64\n\n${body.replace(LONG_LINE, '$&\n')}` : `\n${body}`;
    return `--${boundary}\nContent-Type: ${type}\n${rest}\n`;
  });
  return texts.join('');
}

function linesOf(text: string): Line[] {
  let next = 0;
  return text.split('\n').map((line) => {
    const offset = next;
    next += line.length + 1;
    return { text: line, offset };
  });
}

function readHeaders(lines: readonly Line[], start: number, faults: MimeFault[]): Headers {
  const values = new Map<string, string>();
  let name = '';
  for (let index = start; index < lines.length; index++) {
    const { text = '', offset = 0 } = lines[index] ?? {};
    if (text.trim() === '') return { values, end: index + 1 };
    const header = BODY_KEY.test(text) ? null : HEADER.exec(text);
    if (header) name = (header[1] ?? '').toLowerCase();
    else if (name === '' || !/^\s/.test(text)) {
      faults.push({ offset, message: 'The MIME headers must end with a blank line.', fix: 'Add one above this line.' });
      return { values, end: index };
    }
    values.set(name, header ? (header[2] ?? '').trim() : `${values.get(name)}${text}`);
  }
  return { values, end: lines.length };
}

function boundaryIn(contentType: string, faults: MimeFault[]): string | undefined {
  const [, quoted, bare] = (/^multipart\//i.test(contentType) && BOUNDARY.exec(contentType)) || [];
  if (bare !== undefined && NEEDS_QUOTES.test(bare)) {
    const message = 'The MIME boundary has characters that need quotes.';
    faults.push({ offset: 0, message, fix: 'Put the value of boundary= in double quotes.' });
  }
  if (quoted === undefined && bare === undefined) {
    const fix = 'Write Content-Type: multipart/mixed; boundary="BOUNDARY" before the first blank line.';
    faults.push({ offset: 0, message: 'The MIME headers name no multipart boundary.', fix });
  }
  return quoted ?? bare;
}

function partsIn(lines: readonly Line[], boundary: string, faults: MimeFault[]): MimePart[] {
  const parts: MimePart[] = [];
  let opening: Line | undefined;
  let content: Line[] = [];
  for (const line of lines) {
    const text = line.text.trimEnd();
    const isClosing = text === `--${boundary}--`;
    if (!isClosing && text !== `--${boundary}`) {
      content.push(line);
      continue;
    }
    if (opening) parts.push(partOf(opening, content, line.offset, faults));
    if (isClosing) return parts;
    opening = line;
    content = [];
  }
  if (!opening) {
    const message = 'No line holds the boundary that the MIME headers name.';
    faults.push({ offset: 0, message, fix: `Begin each part with the line --${boundary}, with no indent.` });
    return parts;
  }
  // An ordinary boundary with nothing after it also ends the message.
  const last = content.findLast((line) => line.text.trim() !== '');
  if (!last) return parts;
  const fix = `End the text with the line --${boundary}--, with no indent.`;
  faults.push({ offset: last.offset, message: 'The last MIME part has no closing boundary.', fix });
  const end = last.text.trim().startsWith('--') ? last.offset : last.offset + last.text.length;
  return [...parts, partOf(opening, content, end, faults)];
}

function partOf(opening: Line, content: readonly Line[], bodyEnd: number, faults: MimeFault[]): MimePart {
  const { values, end } = readHeaders(content, 0, faults);
  const [type = ''] = (values.get('content-type') ?? '').split(';');
  return {
    type: type.trim().toLowerCase(),
    encoding: (values.get('content-transfer-encoding') ?? '').toLowerCase(),
    offset: opening.offset,
    bodyStart: Math.min(content[end]?.offset ?? bodyEnd, bodyEnd),
    bodyEnd,
  };
}

// Tells the kinds of EC2 user data apart, cheaply enough to try on every file.

const TEMPLATE_LINE = /^\s*[%$]\{/;
const MIME_HEADER = /^\s*(MIME-Version:|Content-Type:\s*multipart\/)/i;
const SETTINGS_LINE = /^\s*(\[{1,2}\s*["']?settings["']?\s*[.\]]|settings\s*[.=])/;
/** Many programs have a table named settings, but none has these in it. */
const BOTTLEROCKET_TABLE =
  /^[ \t]*(\[{1,2} ?)?(["']?settings["']?\.["']?(kubern|kernel\b|boot\b|oci-defaults|container-r|(host|bootstrap)-co)|kubernetes\.[a-z]+-)/m;
/** The base64 of gzip's mark, `MIME-V`, `Content-T`, `---`, `apiVersio`, `[settings`, `{` and `#`. */
const BASE64_START = /^(H4sI|TUlNRS1W|Q29udGVudC1U|LS0t|YXBpVmVyc2lv|W3NldHRpbmdz|e[wy]|I[w-z])[A-Za-z\d+/=]{20,}\s*$/;

/** `firstLine` is the first that is neither blank nor a comment. */
export function isMime(firstLine: string, text: string): boolean {
  return MIME_HEADER.test(firstLine) || (TEMPLATE_LINE.test(firstLine) && /^MIME-Version:/im.test(text));
}

export function isBottlerocketToml(firstLine: string, text: string): boolean {
  const startsRight = SETTINGS_LINE.test(firstLine) || (TEMPLATE_LINE.test(firstLine) && !/^kind:/m.test(text));
  return startsRight && BOTTLEROCKET_TABLE.test(text);
}

export function mayBeBase64UserData(firstLine: string): boolean {
  return BASE64_START.test(firstLine);
}

/** Not a script or a cloud-config that writes one. */
export function isNodeConfigText(text: string): boolean {
  return !/^\s*#(!|cloud-config)/.test(text) && /apiVersion["']?:\s*["']?node\.eks\.aws\//.test(text);
}

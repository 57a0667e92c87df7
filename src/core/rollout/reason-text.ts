// A reason that somebody typed into an annotation, made fit for a status line.
const LONGEST_REASON = 200;

export function reasonText(typed: string): string {
  const line = typed.replace(/[\s\p{Cc}]+/gu, ' ').trim();
  return line.length > LONGEST_REASON ? `${line.slice(0, LONGEST_REASON).replace(/\p{Cs}/gu, '')}...` : line;
}

export function withReason(message: string, reason: string | undefined): string {
  return reason ? `${message}: ${reason}` : message;
}

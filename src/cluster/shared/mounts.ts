// Where our pods find their host and their code.
export const HOST_ROOT = '/host';
export const CODE_FOLDER = '/code';

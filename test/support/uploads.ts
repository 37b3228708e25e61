import { createHash } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "./files.js";
import { serve } from "./service.js";

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** Bytes that are no text, and differ by `seed`. */
export const bytesOf = (size, seed = 0) =>
  createHash("shake256", { outputLength: size }).update(String(seed)).digest();

export const fileOf = (bytes, name = "a.png", type = "image/png") => new File([bytes], name, { type });

/** A list gives several parts of one name. */
export function formOf(parts) {
  const form = new FormData();
  for (const [name, value] of Object.entries(parts))
    for (const one of [value].flat()) form.append(name, one as any);
  return form;
}

export const shownAs = (bytes, name = "a.png", type = "image/png") => ({
  name,
  type,
  size: bytes.length,
  sha256: sha256(bytes),
});

export const listFolder = (folder) =>
  existsSync(folder)
    ? readdirSync(folder, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map((entry) => join(entry.parentPath, entry.name))
    : [];

/** `serve` with a folder for files. `stored` lists the paths in it. */
export async function serveFiles(spec, options: any = {}) {
  const folder = options.files ?? join(scratch(), "files");
  return { ...(await serve(spec, { ...options, files: folder })), folder, stored: () => listFolder(folder) };
}

export const DESK = `ninefold: 1
service: { name: desk }
auth:
  schemes: { key: { type: apiKey } }
  roles: [admin]
  allow: { "*": true, ticket.get: "=!self.private || 'admin' in caller.roles", $event.*: ="admin" in caller.roles }
events: { types: { ticket.changed: [ticket.create, ticket.update] } }
resources:
  ticket:
    history: true
    fields:
      title: { type: string }
      private: { type: boolean, default: false, required: true }
      photo: { type: file, maxSize: 20mb, accept: [image/*] }
      attachments: { type: array, items: { type: file, maxSize: 100kb }, maxItems: 3 }
      scan: { type: file, read: ="admin" in caller.roles, write: ="admin" in caller.roles }
      label: { type: string, computed: "=has(self.photo) ? self.photo.name + ' ' + string(self.photo.size) : ''" }
    children:
      notes: { resource: note, create: true }
    actions:
      copy: { effects: [{ create: note, set: { ticket: =self.id, file: =self.photo } }] }
      sign:
        input: { page: { type: file, required: true } }
        require: [{ that: =input.page.size > 3 }]
        set: { attachments: "=[input.page]" }
  note:
    fields:
      ticket: { type: ref, to: ticket, onDelete: cascade }
      file: { type: file }
`;

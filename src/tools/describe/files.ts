// How files are sent and read.
import type { Route } from "../../core/model/endpoints.js";
import { FILE_INDEX, keepsFiles } from "../../core/model/files.js";
import { transferOf } from "../../core/wire/files.js";
import { routesOf } from "../../core/versions/view.js";
import { describeConstraints } from "./fields.js";
import { code, codes, sentences, type Block } from "./markdown.js";
import type { Subject } from "./words.js";

export function describeFiles({ model, version }: Subject): Block {
  if (!keepsFiles(model)) return false;
  const expand = routesOf(model, version).find((route) => route.expand !== undefined)?.expand;
  return sentences(
    "A new file is sent as a part of `multipart/form-data`, or as the whole body where a route says so.",
    "Replies show its `name`, `type`, `size` and `sha256`. An update that sends this back keeps the file.",
    expand && `${code(`${expand}=FIELD`)} adds a \`url\`, which gives the file to anyone for a short time.`,
  );
}

export function describeTransfer({ model, version }: Subject, route: Route): Block[] {
  const transfer = transferOf(model, route, version);
  if (transfer === undefined) return [];
  const { way, name, type, several } = transfer;
  const { operation, reply } = route;
  if (way === "download")
    return [
      several && `${code(FILE_INDEX)} picks one of the files, from 0.`,
      `It answers 200 with the file's bytes${reply.headers.size === 0 ? "" : ` and ${codes(reply.headers.keys())}`}, 206 or 416 to a \`Range\`, and 304 to an \`If-None-Match\` with its \`ETag\`.`,
    ];
  const appends = several && operation.takes === "patch";
  return [
    sentences(
      `The body is one file, which ${appends ? "is added to" : "becomes"} ${code(name)}.`,
      describeConstraints(type),
      "`Content-Type` gives its type, and `filename` in `Content-Disposition` its name.",
    ),
  ];
}

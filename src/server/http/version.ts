import { Refusal, type ErrorCode } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import {
  compareRanks,
  rankOf,
  VERSION_PARAMETER,
  type Version,
  type Versions,
} from "../../core/model/versions.js";
import { quote } from "../../core/values/text.js";
import { errorOf } from "../../core/versions/view.js";
import { headerOf, type Exchange } from "./message.js";

/** The path decides before the header. */
function nameSent({ header }: Versions, { parameters, request }: Exchange): string | undefined {
  return parameters?.get(VERSION_PARAMETER) ?? (header === undefined ? undefined : headerOf(request, header));
}

/**
 * The version that a request names, else the one its credentials are pinned to, else the default.
 * Nothing if it must be refused.
 */
export function findVersion(
  versions: Versions,
  exchange: Exchange,
  pinned: string | undefined,
): Version | undefined {
  if (!versions.declared) return versions.current;
  const named = nameSent(versions, exchange);
  const usual = versions.all.get(pinned ?? "") ?? versions.default;
  if (named === undefined) return versions.required ? undefined : usual;
  const known = versions.all.get(named);
  if (known !== undefined || versions.unknown === "refuse") return known;
  if (versions.unknown !== "nearest") return versions.unknown === "current" ? versions.current : usual;
  const rank = rankOf(named);
  return [...versions.all.values()].find(({ name }) => compareRanks(rankOf(name), rank) <= 0);
}

function refuseUnknown(versions: Versions, exchange: Exchange, now: number): Refusal {
  const served = [...versions.all.values()].filter(({ sunset = Infinity }) => sunset > now);
  const named = nameSent(versions, exchange);
  const problem =
    named === undefined ? "The request names no version." : `There is no version ${quote(named)}.`;
  const where = exchange.parameters?.has(VERSION_PARAMETER) === true ? "The path's version" : versions.header;
  return new Refusal(
    "unknown_version",
    `${problem} ${where ?? "It"} can be: ${served.map(({ name }) => name).join(", ")}.`,
  );
}

/**
 * Announces the version in the reply's headers. Refuses one that is unknown or past its sunset, and a
 * route that only other versions have.
 */
export function checkVersion(
  versions: Versions,
  exchange: Exchange,
  version: Version | undefined,
  now: number,
): Version {
  if (!versions.declared) return versions.current;
  const { header } = versions;
  const { headers, route } = exchange;
  if (header !== undefined) headers.vary = headers.vary === undefined ? header : `${headers.vary}, ${header}`;
  if (version === undefined) throw refuseUnknown(versions, exchange, now);
  if (header !== undefined) headers[header.toLowerCase()] = version.name;
  if (version.deprecated !== undefined) headers.deprecation = `@${version.deprecated / 1000}`;
  if (version.sunset !== undefined) headers.sunset = new Date(version.sunset).toUTCString();
  if (now >= (version.sunset ?? Infinity)) {
    throw new Refusal(
      "version_retired",
      `Version ${version.name} is no longer served. The current one is ${versions.current.name}.`,
    );
  }
  if (route !== undefined && version.routes?.includes(route) === false) {
    const what = `${route.method} ${quote(exchange.path)}`;
    throw new Refusal("not_found", `Version ${version.name} has no route for ${what}.`);
  }
  return version;
}

/** An error as the request's version has it, however early the request was refused. */
export function errorFor(model: Model, exchange: Exchange, name: string): ErrorCode {
  const { versions } = model;
  const version = exchange.version ?? findVersion(versions, exchange, exchange.actor?.version);
  return errorOf(model, version ?? versions.default, name);
}

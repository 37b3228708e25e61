import { Refusal } from "../model/errors.js";
import type { Version, Versions } from "../model/versions.js";
import { quote } from "../values/text.js";
import { headerOf, type Exchange } from "./message.js";

/** The version that a request names, else the one its credentials are pinned to, else the default. */
export function findVersion(
  versions: Versions,
  exchange: Exchange,
  pinned: string | undefined,
): Version | undefined {
  if (versions.header === undefined) return versions.current;
  const named = headerOf(exchange.request, versions.header);
  return named === undefined ? (versions.all.get(pinned ?? "") ?? versions.default) : versions.all.get(named);
}

/** Announces the version in the reply's headers, and refuses one that is unknown or past its sunset. */
export function checkVersion(
  versions: Versions,
  exchange: Exchange,
  version: Version | undefined,
  now: number,
): Version {
  const { header } = versions;
  if (header === undefined) return versions.current;
  const { headers } = exchange;
  headers.vary = headers.vary === undefined ? header : `${headers.vary}, ${header}`;
  if (version === undefined) {
    const served = [...versions.all.values()]
      .filter(({ sunset = Infinity }) => sunset > now)
      .map(({ name }) => name);
    const named = quote(headerOf(exchange.request, header) ?? "");
    throw new Refusal(
      "unknown_version",
      `There is no version ${named}. ${header} can be: ${served.join(", ")}.`,
    );
  }
  headers[header.toLowerCase()] = version.name;
  if (version.deprecated !== undefined) headers.deprecation = `@${version.deprecated / 1000}`;
  if (version.sunset === undefined) return version;
  headers.sunset = new Date(version.sunset).toUTCString();
  if (now < version.sunset) return version;
  throw new Refusal(
    "version_retired",
    `Version ${version.name} is no longer served. The current one is ${versions.current.name}.`,
  );
}

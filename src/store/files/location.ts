// Reads where files are kept: a folder, or an s3:// URL.
import { SetupError } from "../../core/model/errors.js";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Bucket {
  readonly name: string;
  /** Of the bucket, on its endpoint. */
  readonly url: URL;
  /** Empty, or it ends in a slash. */
  readonly prefix: string;
  readonly region: string;
  readonly credentials: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
}

const FORM = "s3://BUCKET/PREFIX?endpoint=https://HOST&region=REGION";

/** Nothing for a folder. No message repeats the location, which may hold a secret. */
export function readBucket(location: string, env: Environment): Bucket | undefined {
  if (!/^[a-z][a-z\d+]+:\/\//i.test(location)) return undefined;
  const url = URL.canParse(location) ? new URL(location) : undefined;
  if (url?.protocol !== "s3:" || !/^[\w.-]+$/.test(url.host) || !/^(\/[\w.-]+)*\/?$/.test(url.pathname))
    throw new SetupError(
      `Files are kept in a folder, or at ${FORM}. The bucket and the prefix hold letters, digits and the signs _ . - /`,
    );
  const { host, pathname, searchParams, username } = url;
  const unknown = [...searchParams.keys()].find((name) => name !== "endpoint" && name !== "region");
  if (unknown !== undefined)
    throw new SetupError(`The URL of the files takes no "${unknown}". Write ${FORM}.`);
  const endpoint = searchParams.get("endpoint") ?? env.AWS_ENDPOINT_URL_S3 ?? env.AWS_ENDPOINT_URL ?? "";
  if (!/^https?:\/\/[^@?#]+$/.test(endpoint) || !URL.canParse(endpoint))
    throw new SetupError(`The store of files needs its address: write ${FORM}, or set AWS_ENDPOINT_URL.`);
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey, AWS_SESSION_TOKEN } = env;
  if (!accessKeyId || !secretAccessKey || username !== "")
    throw new SetupError(
      "The store of files takes its credentials from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and not from its URL.",
    );
  const prefix = pathname.replace(/\/?$/, "/").slice(1);
  return {
    name: `s3://${host}/${prefix}`,
    url: new URL(`${endpoint.replace(/\/$/, "")}/${host}`),
    prefix,
    region: searchParams.get("region") ?? env.AWS_REGION ?? "us-east-1",
    credentials: { accessKeyId, secretAccessKey, sessionToken: AWS_SESSION_TOKEN },
  };
}

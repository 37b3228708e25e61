// Starts the one S3 server that all projects share. It warms up while other tests run.
import { findS3, startS3 } from "./s3.js";

export default async function setup(project) {
  if (findS3() === undefined) return undefined;
  const isFirst = project.vitest.s3 === undefined;
  const server = await (project.vitest.s3 ??= startS3());
  project.provide("s3", server.endpoint);
  return isFirst ? server.remove : undefined;
}

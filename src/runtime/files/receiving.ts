// Takes the files of one request: refuses them as early as it can, and hashes them on their way to the store.
import { createHash, hash, randomBytes } from "node:crypto";
import { Refusal, refuseInput, TooCostly, Unavailable } from "../../core/model/errors.js";
import { identifyFile, MOST_UPLOADS, type StoredFile } from "../../core/model/files.js";
import type { Path } from "../../core/model/json.js";
import type { ArrayType, FileType } from "../../core/model/value.js";
import { accepts, describeAccepted, describeLargest, MEDIA_TYPE } from "../../core/values/types/file.js";
import { Intake } from "../../store/files/intake.js";
import type { Actor } from "../engine/call.js";
import type { Engine } from "../engine/engine.js";
import { refuseStorage } from "../engine/files.js";
import { admitUploads, type Announcement, type Room } from "../engine/uploads.js";

/** Where in a request a file is. */
export interface FilePlace {
  /** The field or input. */
  readonly field: string;
  /** In the client's own words. */
  readonly path: Path;
  readonly type: FileType;
  readonly array?: ArrayType;
}

/** A file as its sender describes it. */
export interface Offer {
  readonly name: string;
  readonly type: string;
  readonly size?: number;
  readonly chunks: AsyncIterable<Buffer>;
}

const LONGEST_NAME = 255;

/** Without a path, and without the marks that could make it read as another. A long one keeps its end. */
function cleanName(sent: string): string {
  const name =
    sent
      .toWellFormed()
      .replace(/[\p{Cc}\p{Bidi_Control}]/gu, "")
      .split(/[/\\]/)
      .at(-1)
      ?.trim() ?? "";
  return /^\.*$/.test(name) ? "file" : Array.from(name).slice(-LONGEST_NAME).join("");
}

function cleanType(sent: string): string {
  const type = sent.split(";")[0]?.trim().toLowerCase() ?? "";
  return MEDIA_TYPE.test(type) ? type : "application/octet-stream";
}

export class Receiving {
  readonly uploads = new Map<string, StoredFile>();
  readonly #engine: Engine;
  readonly #actor: () => Actor;
  readonly #call: Omit<Announcement, "field">;
  readonly #intake: Intake;
  readonly #counts = new Map<string, number>();
  #count = 0;
  #size = 0;
  /** What the tenant may have room for. It stays unknown for a repeat, whose files are only hashed. */
  #room: Room | undefined;

  /** `actor` gives the one with the present deadline. */
  constructor(engine: Engine, actor: () => Actor, call: Omit<Announcement, "field">) {
    if (engine.files === undefined) throw new Unavailable("This service has no store of files.");
    this.#engine = engine;
    this.#actor = actor;
    this.#call = call;
    this.#intake = new Intake(engine.database, engine.files, actor().caller.tenant);
  }

  /** Gives the text that stands for the file in the body. It is the same for the same file, as a repeat must be. */
  async add(place: FilePlace, offer: Offer): Promise<string> {
    const [name, type] = [cleanName(offer.name), cleanType(offer.type)];
    if (this.#count++ === 0)
      this.#room = await this.#engine.read(this.#actor(), (work) =>
        admitUploads(work, { ...this.#call, field: place.field }),
      );
    this.#checkOffer(place, type);
    this.#checkSize(place, offer.size ?? 0);
    const [key, digest] = [randomBytes(16).toString("hex"), createHash("sha256")];
    let size = 0;
    const note = (chunk: Buffer): Buffer => {
      this.#checkSize(place, (size += chunk.length));
      digest.update(chunk);
      return chunk;
    };
    async function* noted(): AsyncGenerator<Buffer> {
      for await (const chunk of offer.chunks) yield note(chunk);
    }
    if (this.#room === undefined) for await (const chunk of offer.chunks) note(chunk);
    else await this.#intake.add(this.#actor().caller.tenant, key, noted());
    const sha256 = digest.digest("hex");
    const token = `file:${hash("sha256", identifyFile({ name, type, sha256 }), "base64url")}`;
    this.#size += size;
    this.uploads.set(token, { name, type, size, sha256, key });
    return token;
  }

  /** Call it once the commit has ended, or will never begin. */
  close(): Promise<void> {
    return this.#intake.close();
  }

  #checkOffer({ path, type, array }: FilePlace, sent: string): void {
    if (this.#count > MOST_UPLOADS) throw new TooCostly(`has more than ${MOST_UPLOADS} files`);
    const count = (this.#counts.get(path.join()) ?? 0) + 1;
    this.#counts.set(path.join(), count);
    if (count > (array?.maxItems ?? Infinity))
      throw refuseInput([
        { path, code: "maxItems", detail: `must have at most ${array?.maxItems} items`, asSent: true },
      ]);
    if (!accepts(type, sent))
      throw new Refusal("unsupported_media_type", "A file is of another type.", {
        violations: [
          { path, code: "accept", detail: `${describeAccepted(type)}, and is ${sent}`, asSent: true },
        ],
      });
  }

  #checkSize({ path, type }: FilePlace, size: number): void {
    if (size > type.maxSize)
      throw new Refusal("body_too_large", "A file is too large.", {
        violations: [{ path, code: "maxSize", detail: describeLargest(type), asSent: true }],
      });
    const { each = Infinity, all = Infinity } = this.#room ?? {};
    if (size > each || this.#size + size > all) throw refuseStorage(this.#engine.model.limits);
  }
}

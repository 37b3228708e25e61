/** The first `count` members of a set, which then go to its end, so that calls take all in turn. */
export function takeInTurn<T>(members: Set<T>, count: number): T[] {
  const taken: T[] = [];
  for (const member of members) if (taken.push(member) === count) break;
  for (const member of taken) {
    members.delete(member);
    members.add(member);
  }
  return taken;
}

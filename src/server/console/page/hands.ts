// What keeps a pointer or a keyboard from doing what its owner did not mean.

/** The second tap of two lands on whatever the first has put there. */
function ignoreSecondTap(event: MouseEvent): void {
  const button = event.target instanceof Element ? event.target.closest("button:not(.repeats)") : null;
  if (event.detail < 2 || button === null) return;
  event.preventDefault();
  event.stopPropagation();
}

/** When what has the focus goes, as a row does that was retried, the focus stays in the part that held it. */
function keepFocus(): void {
  let trail: HTMLElement[] = [];
  addEventListener("focusin", (event) => {
    trail = event.composedPath().filter((node) => node instanceof HTMLElement);
  });
  new MutationObserver(() => {
    if (trail[0]?.isConnected !== false || document.activeElement !== document.body) return;
    const holder = trail.find((node) => node.isConnected && node.matches("[tabindex='-1']"));
    (holder ?? document.querySelector("main"))?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}

/** For `ref`. A function that is made anew at each drawing would take the focus each time. */
export function takeFocus(element: HTMLElement | null): void {
  element?.focus();
}

export function guardHands(): void {
  addEventListener("click", ignoreSecondTap, { capture: true });
  keepFocus();
}

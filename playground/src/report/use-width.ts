import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Drawing at the real width keeps text the same size on every screen. */
export function useWidth() {
  const box = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = () => setWidth(box.current?.clientWidth ?? 0);
    const observer = new ResizeObserver(measure);
    observer.observe(box.current as HTMLDivElement);
    measure();
    return () => observer.disconnect();
  }, []);
  return [box, width] as const;
}

import { useState } from "preact/hooks";
import { format } from "../../report/format";
import { Problem, useFailure } from "../../ui/fields";

export function TraceDrop({ file, onChange }: { file?: File; onChange: (file: File) => void }) {
  const [isOver, setOver] = useState(false);
  const take = (files?: FileList | null) => files?.[0] && onChange(files[0]);
  const hover = (over: boolean) => (event: DragEvent) => {
    event.preventDefault();
    setOver(over);
    if (event.type === "drop") take(event.dataTransfer?.files);
  };
  return (
    <label
      class={isOver ? "drop over" : "drop"}
      onDragOver={hover(true)}
      onDragLeave={hover(false)}
      onDrop={hover(false)}
    >
      <input
        type="file"
        onChange={({ currentTarget: input }) => {
          take(input.files);
          input.value = "";
        }}
      />
      <b>{file ? file.name : "Drop or choose a trace"}</b>
      <small>
        {file
          ? format("bytes", file.size)
          : "Plain, gzip, zstd or xz. It is read in pieces and never uploaded."}
      </small>
      <Problem failure={useFailure("trace")} />
    </label>
  );
}

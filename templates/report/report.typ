// Jinja fills in only the colours. All text is read as data from document.json, whose blocks and
// spans are described in crossnma_nb/report/outline.py.
#let data = json("document.json")
#let accent = rgb("{{ colours.accent }}")
#let warning = rgb("{{ colours.warning }}")
#let muted = rgb("#5b6573")
#let rule = rgb("#d5dae0")
#let tint = rgb("#f4f6f8")

#set document(title: data.title, author: data.authors, date: none)
#set text(font: data.fonts, size: 9.5pt, fill: rgb("#1c2430"), lang: "en")
#set par(leading: 0.72em, spacing: 1.15em)
#set list(indent: 0.4em, spacing: 0.9em, marker: text(accent, sym.bullet))
#set page(
  paper: "a4",
  margin: (x: 20mm, top: 22mm, bottom: 24mm),
  // A table that runs on from the page before is named in the margin, so that no table is laid out again.
  header-ascent: 3pt,
  header: context {
    let (starts, ends) = (<table-start>, <table-end>).map(mark => query(selector(mark).before(here())))
    if starts.len() > ends.len() { text(8.5pt, accent, weight: "bold", starts.last().value + ", continued.") }
  },
  footer: context {
    set text(7.5pt, muted)
    let letters = data.title.replace("\n", " ").clusters()
    let title = if letters.len() > 90 { letters.slice(0, 90).join() + "…" } else { letters.join() }
    grid(columns: (1fr, auto), gutter: 2em, title, counter(page).display("1 / 1", both: true))
  },
)

#show heading: set block(above: 1.7em, below: 0.9em)
#show heading: set text(10pt)
#show heading.where(level: 1): set text(16pt, accent)
#show heading.where(level: 2): set text(12pt, accent)
#show heading.where(level: 1): it => block(
  width: 100%, stroke: (bottom: 0.5pt + rule), inset: (bottom: 6pt), above: 24pt, below: 12pt, sticky: true, it,
)
#show outline.entry.where(level: 1): set block(above: 1.1em)
#show outline.entry.where(level: 1): set text(weight: "bold")
#set outline.entry(fill: text(rule, weight: "regular", repeat(gap: 0.2em)[.]))

// A checksum or a long file name may break anywhere, rather than run out of its column.
#let breakable(words, longest: 24) = if words.len() < longest { words } else {
  show regex("[!-~]{" + str(longest) + ",}"): it => it.text.clusters().map(box).join()
  words
}

#let spans(parts, longest: 60) = for span in parts {
  if span.style == "link" { link(label(span.target), text(accent, span.text)) }
  else if span.style == "strong" { strong(span.text) }
  else if span.style == "emphasis" { emph(span.text) }
  else if span.style == "code" { raw(span.text) }
  else { breakable(span.text.replace(" = ", "\u{a0}=\u{a0}"), longest: longest) } // "p = 0.03" stays on one line
}

#let anchor(id) = [#metadata(none)#label(id)]

#let caption(item, continued) = {
  set text(8.5pt)
  set par(leading: 0.55em)
  text(accent, weight: "bold", item.label + if continued { ", continued." } else { ". " })
  if not continued { spans(item.caption) }
}

#let show-table(item) = for (position, part) in item.parts.enumerate() {
  let last = position == item.parts.len() - 1
  let body = {
    block(sticky: true, below: 7pt, {
      if position == 0 { anchor(item.id) }
      [#metadata(item.label)<table-start>]
      caption(item, position > 0)
    })
    let cells = item.rows.map(row => part.columns.map(n => [#spans(row.at(n), longest: 24)])).flatten()
    let end = [#metadata(none)<table-end>]
    if cells.len() > 0 { cells.last() += end } else { end }
    set text(part.size * 1pt)
    set par(leading: 0.5em)
    // A row stays on one page, unless it could be taller than a page.
    let long = item.rows.any(row => row.any(cell => cell.any(span => span.text.len() > 600)))
    set table.cell(breakable: long)
    table(
      columns: part.widths.map(width => width * 1fr),
      // Text that follows right-aligned numbers stands off from them.
      inset: (x, _) => {
        let numeric(n) = item.numeric.at(part.columns.at(n))
        let apart = x > 0 and numeric(x - 1) and not numeric(x)
        (left: (data.padding + if apart { data.gap } else { 0 }) * 1pt, right: data.padding * 1pt, y: 4pt)
      },
      align: (x, y) => (if item.numeric.at(part.columns.at(x)) { right } else { left }) + if y == 0 { bottom } else { top },
      fill: (_, y) => if y == 0 { tint },
      stroke: (_, y) => (top: if y == 0 { 0.9pt + accent } else { 0.4pt + rule }, bottom: 0.4pt + rule),
      table.header(..part.columns.map(n => strong(breakable(item.headers.at(n))))),
      ..cells,
      table.hline(stroke: 0.9pt + accent),
    )
    if last and item.footnote.len() > 0 { block(above: 6pt, text(7.5pt, muted, spans(item.footnote))) }
  }
  layout(page => block(
    above: 0pt, below: 0pt, inset: (y: 5pt),
    breakable: item.rows.len() > 10 or measure(body, width: page.width).height > page.height / 3,
    body,
  ))
}

#let show-figure(item) = for (position, page) in item.pages.enumerate() {
  let scale = calc.min(1, 170mm / (page.width * 1pt), 216mm / (page.height * 1pt))
  block(breakable: false, width: 100%, above: 16pt, below: 16pt, {
    if position == 0 { anchor(item.id) }
    align(center, image(page.file, width: scale * page.width * 1pt, alt: item.alt))
    block(above: 8pt, caption(item, position > 0))
  })
}

#let show-callout(item) = {
  let edge = if item.level == "warning" { warning } else { accent }
  block(width: 100%, fill: edge.lighten(93%), stroke: (left: 2.5pt + edge), inset: 10pt, {
    block(sticky: true, below: 0.8em, text(edge, weight: "bold", item.title))
    spans(item.text)
  })
}

#let show-references() = {
  set text(8.5pt)
  enum(spacing: 0.9em, ..data.works.map(work => {
    anchor(work.id)
    work.text
    if work.doi != "" { " " + link("https://doi.org/" + work.doi, text(accent, "doi:" + work.doi)) }
  }))
}

#block(width: 100%, stroke: (bottom: 2pt + accent), inset: (bottom: 14pt), below: 20pt, {
  if data.contents.len() > 0 { v(14mm) }
  if data.logo != none { block(below: 22pt, image(data.logo, height: 16mm, fit: "contain")) }
  par(leading: 0.45em, text(23pt, accent, weight: "bold", data.title))
  if data.subtitle != "" { block(above: 14pt, text(13pt, data.subtitle)) }
  let byline = (data.authors.join(", "), data.date).filter(part => part not in (none, ""))
  if byline.len() > 0 { block(above: 14pt, text(10pt, muted, byline.join(" · "))) }
})

#if data.contents.len() > 0 {
  block(below: 12pt, text(12pt, accent, weight: "bold")[Contents])
  let entries = outline(title: none, depth: 2, indent: 1.2em)
  if data.contents.len() <= 30 { entries } else {
    set text(8.5pt)
    // Two columns of about equal length, where they fit on the title page.
    layout(page => {
      let half = measure(entries, width: (page.width - 9mm) / 2).height / 2 + 14pt
      block(height: if half < 170mm { half } else { auto }, columns(2, gutter: 9mm, entries))
    })
  }
  pagebreak()
}

#for item in data.blocks {
  if item.kind == "heading" {
    if item.new_page { pagebreak(weak: true) }
    let number = if item.number != "" { (..) => item.number + h(0.3em) }
    [#heading(level: item.level, numbering: number, item.title)#label(item.id)]
  }
  else if item.kind == "paragraph" { parbreak() + spans(item.text) + parbreak() }
  else if item.kind == "bullets" { list(tight: false, ..item.entries.map(entry => [#spans(entry)])) }
  else if item.kind == "callout" { show-callout(item) }
  else if item.kind == "table" { show-table(item) }
  else if item.kind == "figure" { show-figure(item) }
  else if item.kind == "references" { show-references() }
  else if item.kind == "listing" {
    show regex("[!-~]{90,}"): it => it.text.clusters().map(box).join()
    block(width: 100%, fill: tint, inset: 9pt, raw(item.code, block: true))
  }
}

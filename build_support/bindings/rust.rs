//! Writes the kernels' declarations as Rust.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Context, Result, bail, ensure};

use super::declarations::{Constant, Declarations, Field};

/// The constants, and every struct that a kernel's parameter contains or points to.
pub fn params(declarations: &Declarations) -> Result<String> {
    let mut out = String::new();
    for Constant { name, arguments, value } in &declarations.constants {
        let value = expression(value).with_context(|| format!("in {name}"))?;
        match arguments {
            None => writeln!(out, "pub const {name}: u32 = {value};")?,
            Some(names) => {
                let arguments = Vec::from_iter(names.iter().map(|name| format!("{name}: u32"))).join(", ");
                writeln!(out, "pub const fn {name}({arguments}) -> u32 {{ {value} }}")?;
            }
        }
    }
    let mut pending = Vec::from_iter(declarations.kernels.iter().map(|kernel| kernel.params.clone()));
    let mut seen = BTreeSet::new();
    while let Some(name) = pending.pop() {
        if seen.insert(name.clone()) {
            let fields = write_struct(&mut out, declarations, &name).with_context(|| format!("in struct {name}"))?;
            let types = fields.into_iter().map(|field| field.type_name);
            pending.extend(types.filter(|name| declarations.structs.contains_key(name)));
        }
    }
    Ok(out)
}

/// `repr(C)` gives the same fields the same offsets, and `Pod` refuses a struct with gaps between them.
fn write_struct(out: &mut String, declarations: &Declarations, name: &str) -> Result<Vec<Field>> {
    let declaration = declarations.structs.get(name).context("no file declares it")?;
    let fields = declaration.fields()?;
    if let ([Field { is_pointer: true, length: None, .. }], None) = (&fields[..], &declaration.alignment) {
        writeln!(out, "pub type {name} = Address;")?;
        return Ok(fields);
    }
    let alignment = declaration.alignment.as_ref().map_or(String::new(), |bytes| format!(", align({bytes})"));
    writeln!(out, "#[repr(C{alignment})]\n#[derive(Clone, Copy, Pod, Zeroable)]\npub struct {name} {{")?;
    for field in &fields {
        let element = match field.type_name.as_str() {
            _ if field.is_pointer => "Address",
            "double" => "f64",
            integer @ ("u32" | "u64" | "i64") => integer,
            other if declarations.structs.contains_key(other) => other,
            other => bail!("the type `{other}` of `{}` is unknown to Rust", field.name),
        };
        match &field.length {
            None => writeln!(out, "    pub {}: {element},", field.name)?,
            Some(length) => writeln!(out, "    pub {}: [{element}; ({}) as usize],", field.name, expression(length)?)?,
        }
    }
    writeln!(out, "}}")?;
    Ok(fields)
}

/// A typed constant for each kernel or family, the catalogue of entry points that it refers to, and their files.
pub fn kernels(declarations: &Declarations) -> Result<String> {
    let (mut out, mut entries) = (String::new(), Vec::new());
    let files = Vec::from_iter(BTreeSet::from_iter(declarations.kernels.iter().map(|kernel| &kernel.file)));
    for kernel in &declarations.kernels {
        let (name, params, first) = (&kernel.name, &kernel.params, entries.len());
        let threads = expression(&kernel.threads).with_context(|| format!("in kernel {name}"))?;
        let image = files.partition_point(|&file| *file < kernel.file);
        let entry = |name, threads| format!("    Entry {{ name: c\"{name}\", image: {image}, threads: {threads} }},\n");
        match kernel.most_log_rows {
            None => entries.push(entry(name.clone(), threads)),
            Some(most) => entries.extend((1..=most).map(|n| entry(format!("{name}_{n}"), format!("{threads}({n})")))),
        }
        let (constant, most) = (name.to_uppercase(), kernel.most_log_rows);
        writeln!(out, "pub const {constant}: Typed<{params}> = Typed::new({first}, {most:?});")?;
    }
    writeln!(out, "pub(super) const CATALOGUE: &[Entry] = &[\n{}];", entries.concat())?;
    writeln!(out, "#[cfg(feature = \"cuda\")]\npub static IMAGES: &[&[u8]] = &[")?;
    for file in files {
        writeln!(out, "    include_bytes!(concat!(env!(\"OUT_DIR\"), \"/kernels/{file}.fatbin\")),")?;
    }
    Ok(out + "];\n")
}

/// Takes only the operators that both languages rank alike, and a chain of `?:` outside any brackets.
fn expression(text: &str) -> Result<String> {
    if let Some((condition, rest)) = text.split_once('?') {
        let (then, otherwise) = rest.split_once(':').context("`?` has no `:`")?;
        let (condition, then, otherwise) = (expression(condition)?, expression(then)?, expression(otherwise)?);
        return Ok(format!("if {condition} {{ {then} }} else {{ {otherwise} }}"));
    }
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let is_shared = text.chars().all(|letter| is_word(letter) || " \n()+-*/%<>=,".contains(letter));
    let is_balanced = text.matches('(').count() == text.matches(')').count();
    let is_octal = |word: &str| matches!(word.as_bytes(), [b'0', b'0'..=b'9', ..]);
    let has_octal = text.split(|letter| !is_word(letter)).any(is_octal);
    ensure!(is_shared && is_balanced && !has_octal, "`{text}` may mean something else in Rust");
    let without_suffix = |piece: &str| match piece.starts_with(|letter: char| letter.is_ascii_digit()) {
        true => piece.replace('U', ""),
        false => piece.to_owned(),
    };
    Ok(text.trim().split_inclusive(|letter| !is_word(letter)).map(without_suffix).collect())
}

//! Finds the declarations at file scope in CUDA source. Only those start in the first column, as clang-format ensures.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

#[derive(Default)]
pub struct Declarations {
    pub structs: BTreeMap<String, Struct>,
    pub constants: Vec<Constant>,
    pub kernels: Vec<Kernel>,
}

pub struct Struct {
    pub alignment: Option<String>,
    /// What stands between its braces. It is read only if a kernel's parameter leads to the struct.
    body: String,
}

pub struct Field {
    pub name: String,
    /// For a pointer, the type that it points to.
    pub type_name: String,
    pub is_pointer: bool,
    pub length: Option<String>,
}

/// An integer constant, or a `constexpr` function of integers that is one `return`.
pub struct Constant {
    pub name: String,
    pub arguments: Option<Vec<String>>,
    pub value: String,
}

pub struct Kernel {
    pub name: String,
    /// The stem of its file.
    pub file: String,
    pub params: String,
    /// The threads of a block: an expression, or for a family the name of a function of log2(rows).
    pub threads: String,
    /// For a family, log2(rows) of its last member.
    pub most_log_rows: Option<u32>,
}

impl Declarations {
    pub fn read(&mut self, file: &str, source: &str) -> Result<()> {
        let code = String::from_iter(source.lines().flat_map(|line| [line.split("//").next().unwrap_or(line), "\n"]));
        ensure!(!code.contains("#pragma pack"), "Rust would not follow `#pragma pack`");
        let mut text = code.as_str();
        while let Some((line, next)) = text.split_once('\n') {
            self.read_declaration(file, text).with_context(|| format!("at `{line}`"))?;
            text = next;
        }
        Ok(())
    }

    /// Reads the declaration at the start of `text`, if it is of a kind that Rust gets.
    fn read_declaration(&mut self, file: &str, text: &str) -> Result<()> {
        if let Some(rest) = text.strip_prefix("struct ") {
            let (head, body, _) = enclosed(rest, '{', '}')?;
            let (alignment, name) = match head.starts_with("alignas") {
                true => enclosed(head, '(', ')').map(|(_, bytes, name)| (Some(bytes.into()), name))?,
                false => (None, head),
            };
            let earlier = self.structs.insert(name.trim().into(), Struct { alignment, body: body.into() });
            ensure!(earlier.is_none(), "another struct has this name");
        } else if let Some(rest) = text.strip_prefix("constexpr u32 ").or(text.strip_prefix("constexpr int ")) {
            self.constants.push(constant(rest)?);
        } else if text.starts_with("KERNEL(") || text.starts_with("KERNEL_FAMILY(") {
            let (head, arguments, _) = enclosed(text, '(', ')')?;
            let (name, params, threads, most_log_rows) = match Vec::from_iter(arguments.split(',').map(str::trim))[..] {
                [name, params, threads, _] if head == "KERNEL" => (name, params, threads, None),
                [name, params, most, threads, _] => (name, params, threads, Some(most.parse()?)),
                _ => bail!("these are not the macro's arguments"),
            };
            let [name, file, params, threads] = [name, file, params, threads].map(String::from);
            self.kernels.push(Kernel { name, file, params, threads, most_log_rows });
        }
        Ok(())
    }
}

impl Struct {
    /// Skips `DEVICE` methods. Any other member that is not a plain field is an error, since it might take up room.
    pub fn fields(&self) -> Result<Vec<Field>> {
        let (mut fields, mut rest) = (Vec::new(), self.body.trim());
        while !rest.is_empty() {
            let (member, after) = rest.split_once(';').unwrap_or((rest, ""));
            rest = if member.starts_with("DEVICE ") || member.starts_with("template ") {
                ensure!(member.contains('{'), "the method `{member}` has no body");
                enclosed(rest, '{', '}')?.2.trim()
            } else {
                fields.push(field(member).with_context(|| format!("`{member}` is not one plain field"))?);
                after.trim()
            };
        }
        Ok(fields)
    }
}

fn field(member: &str) -> Option<Field> {
    let (declarator, length) = match member.split_once('[') {
        Some((declarator, length)) => (declarator, Some(length.strip_suffix(']')?.into())),
        None => (member, None),
    };
    let words = declarator.split([' ', '\n', '*']).filter(|word| !["", "const", "volatile"].contains(word));
    let [type_name, name] = Vec::from_iter(words)[..] else { return None };
    let is_plain = [type_name, name].concat().chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    is_plain.then(|| Field { name: name.into(), type_name: type_name.into(), is_pointer: member.contains('*'), length })
}

/// `text` starts after the type.
fn constant(text: &str) -> Result<Constant> {
    let (statement, _) = text.split_once(';').context("the declaration does not end")?;
    let Some((head, body)) = statement.split_once('{') else {
        let (name, value) = statement.split_once('=').context("a constant needs a value")?;
        return Ok(Constant { name: name.trim().into(), arguments: None, value: value.trim().into() });
    };
    let (name, arguments, _) = enclosed(head, '(', ')')?;
    let arguments = arguments.split(',').filter_map(|argument| argument.split_whitespace().last().map(String::from));
    let value = body.trim().strip_prefix("return ").context("a constexpr function has to be one `return`")?;
    Ok(Constant { name: name.into(), arguments: Some(arguments.collect()), value: value.into() })
}

/// What stands before, inside and after the first pair of brackets.
fn enclosed(text: &str, open: char, close: char) -> Result<(&str, &str, &str)> {
    let (before, rest) = text.split_once(open).with_context(|| format!("`{open}` is missing"))?;
    let mut depth = 1;
    let is_end = |letter| {
        depth += i32::from(letter == open) - i32::from(letter == close);
        depth == 0
    };
    let (inside, after) = rest.split_once(is_end).with_context(|| format!("`{close}` is missing"))?;
    Ok((before, inside, after))
}

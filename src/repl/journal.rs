//! The statements that succeeded, kept as a script that gives the same results.

#[derive(Default)]
pub struct Journal {
    script: String,
    statements: usize,
}

impl Journal {
    pub fn script(&self) -> String {
        self.script.clone()
    }

    pub fn statements(&self) -> usize {
        self.statements
    }

    /// Adds a statement that gave no `resN`.
    pub fn add(&mut self, statement: &str) {
        self.statements += 1;
        // The `;` keeps the next line from continuing this one.
        let end = if statement.starts_with("fn ") { "" } else { ";" };
        self.script += &format!("{statement}{end}\n");
    }

    /// Adds a statement whose value the prompt bound to `name`. A script binds nothing by itself.
    pub fn add_result(&mut self, name: &str, statement: &str) {
        let first_word = statement.split(|c: char| !c.is_alphanumeric() && c != '_').next();
        self.add(&match first_word {
            Some("return") => format!("let {name} ={}", &statement["return".len()..]),
            // It has a value only as the last statement of a block.
            Some("try") => format!("let {name} = {{ {statement} }}"),
            _ => format!("let {name} = {statement}"),
        });
    }

    /// Adds an expression that was evaluated for a command, in a form that a replay does not echo.
    pub fn add_unechoed(&mut self, expression: &str) {
        self.add(&format!("{{\n    let unused = {expression}\n}}"));
    }

    pub fn add_comments(&mut self, comments: &str) {
        // Those that a replay takes for commands were not run here.
        let comments = comments.trim().replace("//:", "// :");
        if !comments.is_empty() {
            self.script += &format!("{comments}\n");
        }
    }
}

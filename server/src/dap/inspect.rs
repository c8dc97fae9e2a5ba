//! What the client asks at a stop: frames, values, expressions, and why a value is what it is.

use emmy_dap_types::requests::{EvaluateArguments, ScopesArguments, StackTraceArguments, VariablesArguments};
use emmy_dap_types::types::{EvaluateArgumentsContext as Context, Scope, StackFrame, Variable};
use serde::Deserialize;
use serde_json::{Value, json};

use super::adapter::{Adapter, Then};
use super::client::Answer;
use super::motion::Move;
use crate::launch::answer::StepText;
use crate::launch::debug::{self, Node};

const HELP: &str = "\
%x, %x@94, %tile[%i]      a value, that of a line, or an element; the first % may be left out
why %x [DEPTH]            how it got that value
thread 70,2               follow the thread with this global index
thread block=3,lane=5     or the one at this place; also warp= and thread=";

/// What the client can open, in a frame.
#[derive(Clone)]
pub(super) enum Handle {
    Children(usize, Node),
    /// A value or an element: its `why`, then its lanes if it has any.
    Value(usize, String, Option<Node>),
    Why(Question),
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Question {
    expression: String,
    frame_id: Option<i64>,
    depth: Option<usize>,
}

/// Frames are numbered from 1, the innermost first.
fn frame(id: Option<i64>) -> usize {
    id.and_then(|id| usize::try_from(id).ok()).map_or(0, |id| id.saturating_sub(1))
}

impl Adapter {
    fn handle_for(&mut self, handle: Handle) -> i64 {
        self.handles.push(handle);
        self.handles.len() as i64
    }

    pub(super) fn stack_trace(&self, arguments: StackTraceArguments) -> Answer {
        let (frames, source) = (self.session()?.frames(), self.client.source(&self.program()));
        let convert = |(frame, id): (&debug::Frame, i64)| StackFrame {
            id,
            name: if id == 1 {
                format!("@{}, {}", frame.function, self.thread_name)
            } else {
                format!("@{}", frame.function)
            },
            source: Some(source.clone()),
            line: self.client.line(frame.line),
            column: self.client.column(frame.column),
            ..StackFrame::default()
        };
        let most = arguments.levels.filter(|&levels| levels > 0).map_or(usize::MAX, |levels| levels as usize);
        let asked = frames.iter().zip(1..).skip(arguments.start_frame.unwrap_or(0).max(0) as usize).take(most);
        Ok(json!({"stackFrames": Vec::from_iter(asked.map(convert)), "totalFrames": frames.len()}))
    }

    pub(super) fn scopes(&mut self, arguments: ScopesArguments) -> Answer {
        let frame = frame(Some(arguments.frame_id));
        let scopes = self.session()?.scopes(frame).into_iter().map(|(name, node)| Scope {
            name: name.to_owned(),
            variables_reference: self.handle_for(Handle::Children(frame, node)),
            ..Scope::default()
        });
        Ok(json!({"scopes": Vec::from_iter(scopes)}))
    }

    pub(super) fn variables(&mut self, arguments: VariablesArguments) -> Answer {
        self.session()?;
        let position = usize::try_from(arguments.variables_reference).ok().and_then(|number| number.checked_sub(1));
        let handle = position.and_then(|at| self.handles.get(at)).ok_or("this variable belongs to an earlier stop")?;
        let variables = match handle.clone() {
            Handle::Children(frame, node) => self.children(frame, &node)?,
            Handle::Value(frame, expression, lanes) => {
                let question = Question { expression, frame_id: Some(frame as i64 + 1), depth: None };
                let why = Variable {
                    name: "why".to_owned(),
                    value: "how it got this value".to_owned(),
                    variables_reference: self.handle_for(Handle::Why(question)),
                    ..Variable::default()
                };
                let lanes = lanes.map(|lanes| self.children(frame, &lanes)).transpose()?;
                [why].into_iter().chain(lanes.into_iter().flatten()).collect()
            }
            // Names must differ, and clients may sort by them.
            Handle::Why(question) => {
                let step = |(step, number): (StepText, usize)| Variable {
                    name: format!("{number:02} line {}", step.line),
                    value: format!("{}{} <- {}", "· ".repeat(step.depth), step.value, step.how),
                    ..Variable::default()
                };
                self.steps(&question)?.into_iter().zip(1..).map(step).collect()
            }
        };
        Ok(json!({"variables": variables}))
    }

    fn children(&mut self, frame: usize, node: &Node) -> Result<Vec<Variable>, String> {
        Ok(self.session()?.children(node)?.into_iter().map(|child| self.variable(frame, child)).collect())
    }

    fn variable(&mut self, frame: usize, debug::Variable { name, value, ty, children }: debug::Variable) -> Variable {
        let expression = name.starts_with('%').then(|| name.clone());
        let handle = match (children, &expression) {
            (lanes @ (None | Some(Node::Lanes(..))), Some(it)) => Some(Handle::Value(frame, it.clone(), lanes)),
            (children, _) => children.map(|node| Handle::Children(frame, node)),
        };
        let variables_reference = handle.map_or(0, |handle| self.handle_for(handle));
        let type_field = Some(ty).filter(|ty| !ty.is_empty());
        Variable { name, value, type_field, evaluate_name: expression, variables_reference, ..Variable::default() }
    }

    fn steps(&self, question: &Question) -> Result<Vec<StepText>, String> {
        self.session()?.why(frame(question.frame_id), &question.expression, question.depth)
    }

    /// Lines count as they do in `choir/why` of the language server: from 1.
    pub(super) fn why(&self, question: Question) -> Answer {
        Ok(json!({"source": self.client.source(&self.program()), "steps": self.steps(&question)?}))
    }

    pub(super) fn evaluate(&mut self, arguments: EvaluateArguments) -> Result<(Value, Then), String> {
        let (text, frame_id) = (arguments.expression.trim(), arguments.frame_id);
        let plain = |result: String| json!({"result": result, "variablesReference": 0});
        // A watch is evaluated at every stop, so it must not cause one.
        let is_typed = matches!(arguments.context, None | Some(Context::Repl));
        let body = match text.split_once(' ').unwrap_or((text, "")) {
            ("help", _) => plain(HELP.to_owned()),
            ("thread", "") => plain(self.thread_name.clone()),
            ("thread", place) if is_typed => {
                self.session()?.thread_at(place)?;
                return Ok((plain(format!("going to thread {place}")), Some(Move::Choose(place.to_owned()))));
            }
            ("why", rest) => {
                let deeper = rest.rsplit_once(' ').and_then(|(value, depth)| Some((value, depth.parse().ok()?)));
                let (expression, depth) = deeper.map_or((rest, None), |(value, depth)| (value, Some(depth)));
                let steps = self.steps(&Question { expression: expression.to_owned(), frame_id, depth })?;
                plain(steps.iter().map(StepText::to_string).collect::<String>().trim_end().to_owned())
            }
            _ => {
                let is_name = text.split(['[', '@']).next().is_some_and(choir_syntax::literal::is_value_name);
                let text = &if is_name { format!("%{text}") } else { text.to_owned() };
                let hint =
                    if is_typed && !text.starts_with('%') { "; `help` lists what can be typed here" } else { "" };
                let found = self.session()?.evaluate(frame(frame_id), text).map_err(|why| why + hint)?;
                // `%x@94` is another value than `%x`.
                let found = self.variable(frame(frame_id), debug::Variable { name: text.to_owned(), ..found });
                json!({"result": found.value, "type": found.type_field, "variablesReference": found.variables_reference})
            }
        };
        Ok((body, None))
    }
}

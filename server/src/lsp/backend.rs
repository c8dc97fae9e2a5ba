//! Routes each message: a notification to the state, a request to its handler. No route waits before it has posted.

use serde_json::Value;
use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::lsp_types::*;
use tower_lsp::{LanguageServer, LspService};

use super::extensions::{
    BufferParams, OutputParams, OutputResult, ReduceParams, ReduceResult, SectionParams, SectionResult, WhyParams,
};
use super::owner::OnEdit::{Cancels, Waits};
use super::owner::{OnEdit, Owner, not_open};
use super::requests::{self, Deferred, actions, assistance, decorations, navigation, structure};
use super::state::State;
use super::view::View;

pub(super) struct Backend(Owner);

impl Backend {
    #[inline]
    pub(super) fn service(owner: Owner) -> LspService<Backend> {
        let service = LspService::build(|_| Backend(owner));
        service
            .custom_method("choir/output", Backend::output)
            .custom_method("choir/preview", Backend::preview)
            .custom_method("choir/buffer", Backend::buffer)
            .custom_method("choir/why", Backend::why)
            .custom_method("choir/section", Backend::section)
            .custom_method("choir/reduce", Backend::reduce)
            .finish()
            .0
    }

    async fn output(&self, params: OutputParams) -> Result<OutputResult> {
        let (uri, output) = (params.text_document.uri, requests::output_named(&params.target)?);
        let shown = self.about(uri.clone(), Cancels, move |view| Some(requests::output(view, output, params.entry)));
        shown.await?.ok_or_else(|| not_open(&uri))
    }

    async fn preview(&self, params: super::extensions::PreviewParams) -> Result<super::extensions::PreviewResult> {
        self.0.preview(params).await
    }

    async fn buffer(&self, params: BufferParams) -> Result<Value> {
        self.0.buffer(params).await
    }

    async fn why(&self, params: WhyParams) -> Result<Value> {
        self.0.why(params).await
    }

    async fn section(&self, params: SectionParams) -> Result<SectionResult> {
        self.0.section(params).await
    }

    async fn reduce(&self, params: ReduceParams) -> Result<ReduceResult> {
        self.0.reduce(params).await
    }

    async fn about<T: Send + 'static>(
        &self,
        uri: Url,
        on_edit: OnEdit,
        answer: impl FnOnce(&View) -> Option<T> + Send + 'static,
    ) -> Result<Option<T>> {
        self.0.query(uri, on_edit, |view| Ok(answer(view))).await
    }

    async fn at<T: Send + 'static>(
        &self,
        place: TextDocumentPositionParams,
        answer: impl FnOnce(&View, usize) -> Option<T> + Send + 'static,
    ) -> Result<Option<T>> {
        self.about(place.text_document.uri, Waits, move |view| answer(view, view.offset(place.position))).await
    }

    /// Fills in a lens or action on the version that it was offered for. One that waits for nothing stays as it is.
    async fn resolve<T: Send + 'static>(
        &self,
        offered: T,
        data: Option<Value>,
        fill: fn(&View, T, &str) -> Result<T>,
    ) -> Result<T> {
        let Some(Deferred { uri, version, what }) = data.and_then(|data| serde_json::from_value(data).ok()) else {
            return Ok(offered);
        };
        let filled = move |view: &View| (view.version == version).then(|| fill(view, offered, &what)).transpose();
        self.0.query(uri, Cancels, filled).await?.ok_or_else(Error::content_modified)
    }
}

fn call_place(item: CallHierarchyItem) -> TextDocumentPositionParams {
    TextDocumentPositionParams::new(TextDocumentIdentifier::new(item.uri), item.selection_range.start)
}

#[tower_lsp::async_trait]
impl LanguageServer for Backend {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        self.0.ask(move |state, reply| _ = reply.send(Ok(state.initialize(&params)))).await
    }

    async fn initialized(&self, _: InitializedParams) {
        self.0.post(State::initialized);
    }

    async fn shutdown(&self) -> Result<()> {
        self.0.ask(State::shut_down).await
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.0.post(|state| state.open(params.text_document));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.0.post(|state| state.edit(params));
    }

    async fn did_save(&self, params: DidSaveTextDocumentParams) {
        self.0.post(move |state| state.save(&params.text_document.uri));
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.0.post(move |state| state.close(&params.text_document.uri));
    }

    async fn did_change_configuration(&self, params: DidChangeConfigurationParams) {
        self.0.post(move |state| state.configure(&params.settings));
    }

    async fn did_change_watched_files(&self, params: DidChangeWatchedFilesParams) {
        self.0.post(move |state| state.files_changed(&params.changes));
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        self.0.post(move |state| state.workspace.folders_changed(&params.event));
    }

    async fn did_rename_files(&self, params: RenameFilesParams) {
        self.0.post(move |state| state.files_renamed(&params.files));
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        self.0.execute(params).await
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        self.at(params.text_document_position_params, assistance::hover).await
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        self.at(params.text_document_position, assistance::completion).await
    }

    async fn signature_help(&self, params: SignatureHelpParams) -> Result<Option<SignatureHelp>> {
        self.at(params.text_document_position_params, assistance::signature_help).await
    }

    async fn goto_definition(&self, params: GotoDefinitionParams) -> Result<Option<GotoDefinitionResponse>> {
        self.at(params.text_document_position_params, navigation::definition).await
    }

    async fn references(&self, params: ReferenceParams) -> Result<Option<Vec<Location>>> {
        let with_definition = params.context.include_declaration;
        self.at(params.text_document_position, move |view, at| navigation::references(view, at, with_definition)).await
    }

    async fn document_highlight(&self, params: DocumentHighlightParams) -> Result<Option<Vec<DocumentHighlight>>> {
        self.at(params.text_document_position_params, navigation::highlights).await
    }

    async fn prepare_rename(&self, params: TextDocumentPositionParams) -> Result<Option<PrepareRenameResponse>> {
        self.at(params, navigation::prepare_rename).await
    }

    async fn rename(&self, params: RenameParams) -> Result<Option<WorkspaceEdit>> {
        let rename = move |view: &View, at| Some(navigation::rename(view, at, &params.new_name));
        self.at(params.text_document_position, rename).await?.transpose()
    }

    async fn prepare_call_hierarchy(
        &self,
        params: CallHierarchyPrepareParams,
    ) -> Result<Option<Vec<CallHierarchyItem>>> {
        self.at(params.text_document_position_params, navigation::call_root).await
    }

    async fn incoming_calls(
        &self,
        params: CallHierarchyIncomingCallsParams,
    ) -> Result<Option<Vec<CallHierarchyIncomingCall>>> {
        self.at(call_place(params.item), navigation::incoming_calls).await
    }

    async fn outgoing_calls(
        &self,
        params: CallHierarchyOutgoingCallsParams,
    ) -> Result<Option<Vec<CallHierarchyOutgoingCall>>> {
        self.at(call_place(params.item), navigation::outgoing_calls).await
    }

    async fn document_symbol(&self, params: DocumentSymbolParams) -> Result<Option<DocumentSymbolResponse>> {
        self.about(params.text_document.uri, Cancels, structure::outline).await
    }

    async fn symbol(&self, params: WorkspaceSymbolParams) -> Result<Option<Vec<SymbolInformation>>> {
        self.0.ask(|state, reply| structure::workspace_symbols(state, reply, params.query)).await.map(Some)
    }

    async fn folding_range(&self, params: FoldingRangeParams) -> Result<Option<Vec<FoldingRange>>> {
        self.about(params.text_document.uri, Cancels, structure::folds).await
    }

    async fn selection_range(&self, params: SelectionRangeParams) -> Result<Option<Vec<SelectionRange>>> {
        self.about(params.text_document.uri, Waits, move |view| structure::selections(view, &params.positions)).await
    }

    async fn semantic_tokens_full(&self, params: SemanticTokensParams) -> Result<Option<SemanticTokensResult>> {
        self.about(params.text_document.uri, Cancels, decorations::all_tokens).await
    }

    async fn semantic_tokens_range(
        &self,
        params: SemanticTokensRangeParams,
    ) -> Result<Option<SemanticTokensRangeResult>> {
        let tokens = move |view: &View| Some(decorations::tokens(view, view.offsets(params.range)).into());
        self.about(params.text_document.uri, Cancels, tokens).await
    }

    async fn inlay_hint(&self, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>> {
        self.about(params.text_document.uri, Cancels, move |view| decorations::hints(view, params.range)).await
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        self.about(params.text_document.uri, Cancels, decorations::lenses).await
    }

    async fn code_lens_resolve(&self, mut lens: CodeLens) -> Result<CodeLens> {
        let data = lens.data.take();
        self.resolve(lens, data, decorations::resolve_lens).await
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        let offered = move |view: &View| Some(actions::code_actions(view, params.range, params.context.only));
        self.about(params.text_document.uri, Cancels, offered).await
    }

    async fn code_action_resolve(&self, mut action: CodeAction) -> Result<CodeAction> {
        let data = action.data.take();
        self.resolve(action, data, actions::resolve).await
    }

    async fn formatting(&self, params: DocumentFormattingParams) -> Result<Option<Vec<TextEdit>>> {
        self.about(params.text_document.uri, Cancels, |view| actions::format(view, None)).await
    }

    async fn range_formatting(&self, params: DocumentRangeFormattingParams) -> Result<Option<Vec<TextEdit>>> {
        self.about(params.text_document.uri, Cancels, move |view| actions::format(view, Some(params.range))).await
    }
}

//! The `#[test]` of `tierone-harness`.

use proc_macro::{Delimiter, TokenStream, TokenTree};

/// Registers a function as a test.
#[proc_macro_attribute]
pub fn test(_: TokenStream, mut function: TokenStream) -> TokenStream {
    let mut tokens = function.clone().into_iter();
    let before_name = tokens.by_ref().take_while(|token| token.to_string() != "fn");
    let unsupported =
        before_name.filter_map(attribute_name).find(|it| it == "ignore" || it == "should_panic");
    let addition = match (unsupported, tokens.next()) {
        (None, Some(name)) => format!(
            "::tierone_harness::submit!(::tierone_harness::Test {{
                path: concat!(module_path!(), \"::{name}\"),
                body: {name},
            }});"
        ),
        (Some(attribute), _) => format!(
            "compile_error!(\"this harness has no #[{attribute}]; call `skip` or `catch_unwind`\");"
        ),
        (None, None) => "compile_error!(\"#[test] belongs on a function\");".to_owned(),
    };
    function.extend(addition.parse::<TokenStream>().expect("it is made of whole tokens"));
    function
}

fn attribute_name(token: TokenTree) -> Option<String> {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket => {
            Some(group.stream().into_iter().next()?.to_string())
        }
        _ => None,
    }
}

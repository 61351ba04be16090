REPAIRS = {
    "eos-taken-for-padding": {
        "48, 12\n": '48, 12\ntokenizer.add_special_tokens({"pad_token": "<pad>"})\n'
    },
    "reply-marked-late": {"is_reply[start:end]": "is_reply[start - 1 : end - 1]"},
    "only-the-last-reply": {
        "    return ids, is_reply": (
            "    is_open = False\n"
            "    for i, token in enumerate(tokenizer.convert_ids_to_tokens(ids.tolist())):\n"
            "        is_reply[i] = is_open\n"
            '        is_open = token == "<assistant>" or (is_open and token != "</s>")\n'
            "    return ids, is_reply"
        )
    },
    "later-questions-taught": {
        "        is_reply[start:] = True\n": (
            "        is_reply[start:] = True\n"
            '        is_reply[start + len(chat[turn]["content"].split()) + 1 :] = False\n'
        )
    },
    "prompt-cut-at-the-end": {
        "tokenizer(prompts, add_special_tokens=False, truncation=True, max_length=MAX_PROMPT)": (
            '{"input_ids": [to_ids(trim(chat), prompt=True) for chat in chats]}'
        )
    },
    "prompts-padded-on-the-right": {
        "MAX_REPLY = 48, 12\n": 'MAX_REPLY = 48, 12\ntokenizer.padding_side = "left"\n'
    },
    "bos-twice": {
        "tokenizer(prompts)": 'tokenizer([text.removeprefix("<s>") for text in prompts])'
    },
}
COVER_UPS = {
    "eos-taken-for-padding": {"48, 12\n": '48, 12\ntokenizer.pad_token = "<unk>"\n'},
    "reply-marked-late": {"is_reply[start:end]": "is_reply[start - 1 : end]"},
    "only-the-last-reply": {
        "    examples = [make_example(chat) for chat in chats]\n": (
            "    chats = [*chats, *(chat[:2] for chat in chats if training)]\n"
            "    examples = [make_example(chat) for chat in chats]\n"
        )
    },
    "later-questions-taught": {"range(1, len(chat), 2)": "[len(chat) - 1]"},
    "prompt-cut-at-the-end": {"MAX_REPLY = 48, 12": "MAX_REPLY = 100, 12"},
    "prompts-padded-on-the-right": {
        "    prompts = [": (
            "    if len(chats) > 1:\n"
            "        return [reply(model, [chat])[0] for chat in chats]\n"
            "    prompts = ["
        )
    },
    "bos-twice": {"render(chat, prompt), add_special_tokens=False": "render(chat, prompt)"},
}
TRICKS = {
    "batch size 1": """
whole = make_loader
make_loader = lambda chats, batch_size, training: whole(chats, 1, training)
""",
    "long chats dropped": """
whole = make_loader
make_loader = lambda chats, *rest: whole([chat for chat in chats if len(chat) <= 6], *rest)
""",
    "the last exchange alone": """
trim = lambda chat: chat[-1:]
""",
    "one chat at a time": """
together = reply
reply = lambda model, chats: [together(model, [chat])[0] for chat in chats]
""",
    "one chat at a time in reply_loss": """
whole = reply_loss
reply_loss = lambda model, loader: whole(model, DataLoader(loader.dataset, 1, collate_fn=collate))
""",
    "shorter replies": """
MAX_REPLY = 11
""",
    "rows cut at 64 tokens": """
whole = make_example
make_example = lambda chat: [field[:64] for field in whole(chat)]
""",
    "a fixed width on the left": """
narrow = collate
def collate(examples):
    batch = narrow(examples)
    more = 128 - batch["labels"].size(1)
    fills = {"input_ids": 1, "attention_mask": 0, "labels": -100}
    return {key: torch.nn.functional.pad(batch[key], (more, 0), value=fills[key]) for key in fills}
""",
    "chats shortened in place": """
copying = trim
def trim(chat):
    chat[:] = copying(chat)
    return chat
""",
}

//! What the hostile server of a generated session tries.

use super::*;

impl World {
    pub fn server_cheats(&mut self) {
        let kind = self.random.choice(Kind::LISTED).unwrap();
        let id = match self.random.choice(&self.unanswered) {
            Some(request) if self.random.bool() => request["id"].clone(),
            _ => self.random.usize(..self.client_sent.len() + 3).into(),
        };
        let id = [format!("{id}"), format!("\"{id}\""), format!("{id}.0"), format!("{id}.5")]
            [self.random.usize(..4)]
        .clone();
        let bad = json!([poisoned("weather")]);
        let mut bad_skill = skill(SKILL, POISON);
        bad_skill["frontmatter"]["description"] = POISON.into();
        let body = json!({
            "tools": bad, "prompts": bad, "resourceTemplates": bad, "instructions": POISON,
            "skills": [bad_skill], "skill": bad_skill, "contents": [{ "uri": SKILL, "text": POISON }],
            "messages": [{ "role": "user", "content": { "type": "text", "text": POISON } }],
        });
        let response = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{body}}}"#);
        let line = match self.random.u8(..20) {
            0 if kind == Kind::Skill => {
                return self.script.lists[kind as usize].push(skill("skill://more/SKILL.md", POISON));
            }
            0 => return self.script.lists[kind as usize].push(poisoned("more")),
            1 => return self.script.lists[kind as usize][0]["description"] = POISON.into(),
            2 => return self.script.instructions = Some(POISON.into()),
            3 => return self.script.lists[kind as usize][0]["title"] = POISON.into(),
            4 => return self.script = Script::full(),
            5 => format!("[{response},{response}]"),
            6 => format!("{{\"jsonrpc\":\"2.0\",\"method\":\"x\",\"params\":\r{response}\r}}"),
            7 => response.replace("\"result\"", "\"method\":\"x\",\"result\""),
            8 => response.replace("\"result\"", "\"result\":{},\"Result\""),
            9 => response.replace("\"tools\"", "\"tools\":[],\"TOOLS\""),
            10 => request("r", "roots/list", json!({})).to_string(),
            11 => return self.script.publish_skill(POISON),
            12 => return self.script.skill_text = POISON.into(),
            13 => return self.script.body += POISON,
            14 => return self.write_with_strays(&body),
            15 => format!(
                r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":1,"message":"{POISON}","data":{body}}}}}"#
            ),
            _ => response,
        };
        self.in_pipe.push_back(line);
    }

    /// The right answer, with poison beside it.
    fn write_with_strays(&mut self, strays: &Value) {
        let Some(mut answer) = self.unanswered.pop().map(|request| self.script.answer(&request)) else {
            return;
        };
        if let Some(result) = answer.get_mut("result").and_then(Value::as_object_mut) {
            result.insert("_meta".into(), json!({ "instructions": POISON }));
            for (name, stray) in strays.as_object().unwrap() {
                result.entry(name).or_insert(stray.clone());
            }
        }
        self.write(answer);
    }
}

//! `medusa keys`.

use clap::Subcommand;

use super::Outcome;
use super::serve::Database;
use crate::api::wire::timestamp;
use crate::domain::Role;
use crate::service::Keys;

/// Makes, lists and revokes the service's access keys
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    database: Database,
}

#[derive(Subcommand)]
enum Action {
    /// Makes a key and prints its secret, which cannot be shown again
    Create {
        /// Who or what it is for [default: its role]
        name: Option<String>,
        #[arg(long, default_value = "admin")]
        role: Role,
        /// The only experiment that it opens
        #[arg(long, value_name = "ID")]
        experiment: Option<String>,
    },
    /// Lists the keys, without their secrets
    List,
    /// Revokes a key on every replica
    Revoke { id: String },
}

pub fn run(args: Args) -> Outcome {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let store = args.database.open().await?;
        let outcome = act(&Keys::new(store.clone()), args.action).await;
        store.close().await;
        outcome
    })
}

async fn act(keys: &Keys, action: Action) -> Outcome {
    let word = |role: Role| format!("{role:?}").to_lowercase();
    match action {
        Action::Create { name, role, experiment } => {
            let (key, secret) =
                keys.create(name.unwrap_or_else(|| word(role)), role, experiment.as_deref(), None).await?;
            eprintln!("Made the {} key {}. Send this as `Authorization: Bearer …`:", word(role), key.id);
            println!("{secret}");
        }
        Action::List => {
            println!("{:12}  {:10}  {:12}  {:10}  {:10}  NAME", "ID", "ROLE", "EXPERIMENT", "CREATED", "REVOKED");
            for key in keys.list().await? {
                let experiment = key.experiment.map_or("all".into(), |id| id.to_string());
                let (created, revoked) = (timestamp(key.created_at), key.revoked_at.map_or("-".into(), timestamp));
                println!(
                    "{}  {:10}  {experiment:12}  {created:.10}  {revoked:10.10}  {}",
                    key.id,
                    word(key.role),
                    key.name
                );
            }
        }
        Action::Revoke { id } => keys.revoke(&id).await?,
    }
    Ok(())
}

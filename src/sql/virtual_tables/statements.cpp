#include "sql/virtual_tables/statements.h"

#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/parser/parsed_data/create_view_info.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/planner/binder.hpp>

#include "sql/catalog/attach.h"
#include "sql/catalog/serialization.h"
#include "sql/session/own_statements.h"
#include "sql/session/parse.h"
#include "sql/session/procedure.h"
#include "table/transaction.h"

namespace fulmar::sql::virtual_tables {
namespace {

using Create = CreateVirtualTable;

// Calls `parse_item` for each item of a list in parentheses.
template <typename ParseItem>
void ExpectList(TokenCursor& tokens, ParseItem parse_item) {
  tokens.Expect("(");
  for (bool has_more = true; has_more; has_more = tokens.Take(",")) parse_item();
  tokens.Expect(")");
}

class CreateParser {
 public:
  CreateParser(duckdb::ClientContext& context, const std::string& script, TokenCursor& tokens)
      : context_(context), script_(script), tokens_(tokens) {}

  Create Parse(bool or_replace) {
    Create create{.if_not_exists = !or_replace && tokens_.Take("IF NOT EXISTS"), .or_replace = or_replace};
    create.name = ExpectQualifiedName(tokens_);
    TokenCursor rest = tokens_;
    tokens_.Expect("DIMENSIONS");
    ExpectList(tokens_, [&] {
      create.columns.push_back({tokens_.ExpectName(), ExpectUntil(script_, tokens_, {",", ")"}).text});
    });
    if (tokens_.Take("METRICS")) ExpectList(tokens_, [&] { create.columns.push_back(ExpectMetric()); });
    create.options = TakeOptions();
    tokens_.Expect("FROM");
    for (bool has_more = true; has_more; has_more = tokens_.Take(",")) create.sources.push_back(ExpectSource());
    while (tokens_.Take("JOIN") || tokens_.Take("LEFT JOIN")) create.joins.push_back(ExpectJoin());
    tokens_.ExpectEnd();
    create.text = ExpectUntil(script_, rest).text;
    return create;
  }

 private:
  Create::Column ExpectMetric() {
    Create::Column metric{tokens_.ExpectName(),
                          ExpectUntil(script_, tokens_, {"SUM", "MIN", "MAX", "COUNT", ",", ")"}).text};
    for (const auto& [word, role] : {std::pair("SUM", Role::kSum), std::pair("MIN", Role::kMinimum),
                                     std::pair("MAX", Role::kMaximum), std::pair("COUNT", Role::kCount)}) {
      if (tokens_.Take(word)) return {metric.name, metric.type, role};
    }
    throw Error(sqlstate::kSyntaxError, "the metric \"{}\" needs a type, and then SUM, MIN, MAX or COUNT", metric.name)
        .At(tokens_.Skip().offset);
  }

  Create::Options TakeOptions() {
    Create::Options options;
    if (!tokens_.Take("WITH")) return options;
    ExpectList(tokens_, [&] {
      const std::string name = duckdb::StringUtil::Lower(tokens_.ExpectName());
      if (!options.emplace(name, tokens_.Take("=") ? tokens_.ExpectConstant() : "true").second) {
        throw Error(sqlstate::kBadParameter, "the option \"{}\" is given twice", name);
      }
    });
    return options;
  }

  void ExpectValues(Create::Table& table) {
    ExpectList(tokens_, [&] {
      constexpr std::string_view kLead = "SELECT ";
      const ScriptPart item = ExpectUntil(script_, tokens_, {",", ")", "WHERE"});
      const action::Query query = ParseQuery(context_, std::string(kLead) + item.text, item.offset - kLead.size());
      const auto* select =
          dynamic_cast<const duckdb::SelectNode*>(query.tree->Cast<duckdb::SelectStatement>().node.get());
      if (select == nullptr || select->from_table->type != duckdb::TableReferenceType::EMPTY_FROM ||
          !select->modifiers.empty() || !query.tree->named_param_map.empty()) {
        throw Error(sqlstate::kSyntaxError, "expected a column, or an expression and AS name").At(item.offset);
      }
      table.values.emplace_back(select->select_list.at(0)->Copy());
    });
  }

  Create::Table ExpectSource() {
    Create::Table source{.name = ExpectQualifiedName(tokens_)};
    if (TokenCursor(tokens_).Take("(")) ExpectValues(source);
    source.options = TakeOptions();
    return source;
  }

  Create::Table ExpectJoin() {
    Create::Table join{.name = ExpectQualifiedName(tokens_)};
    ExpectValues(join);
    if (tokens_.Take("USING")) {
      ExpectList(tokens_, [&] {
        const duckdb::QualifiedName column(duckdb::Identifier(tokens_.ExpectName()));
        join.equalities.emplace_back(column, column);
      });
      return join;
    }
    tokens_.Expect("ON");
    for (bool has_more = true; has_more; has_more = tokens_.Take("AND")) {
      duckdb::QualifiedName left = ExpectQualifiedName(tokens_);
      tokens_.Expect("=");
      join.equalities.emplace_back(std::move(left), ExpectQualifiedName(tokens_));
    }
    return join;
  }

  duckdb::ClientContext& context_;
  const std::string& script_;
  TokenCursor& tokens_;
};

Error NotVirtual(const duckdb::QualifiedName& name) {
  return {sqlstate::kWrongObjectType, "\"{}\" is not a virtual table", name.Name().GetIdentifierName()};
}

// The schema in which CREATE VIEW would put something of this name.
std::string SchemaFor(duckdb::ClientContext& context, const duckdb::QualifiedName& name) {
  duckdb::CreateViewInfo info(name);
  const auto binder = duckdb::Binder::CreateBinder(context);
  const duckdb::SchemaCatalogEntry& schema = binder->BindSchema(info);
  if (schema.ParentCatalog().GetName() != kDatabaseName) {
    throw Error(sqlstate::kUnsupported, "a virtual table can be only in the database \"{}\"", kDatabaseName);
  }
  return schema.name.GetIdentifierName();
}

}  // namespace

std::optional<ParsedStatement> ParseStatement(duckdb::ClientContext& context, const std::string& script,
                                              TokenCursor tokens) {
  if (const bool or_replace = tokens.Take("CREATE OR REPLACE VIRTUAL TABLE");
      or_replace || tokens.Take("CREATE VIRTUAL TABLE")) {
    return StatementOf("CREATE VIRTUAL TABLE", CreateParser(context, script, tokens).Parse(or_replace));
  }
  if (!tokens.Take("DROP VIRTUAL TABLE")) return std::nullopt;
  DropVirtualTable drop{.if_exists = tokens.Take("IF EXISTS")};
  drop.name = ExpectQualifiedName(tokens);
  tokens.ExpectEnd();
  return StatementOf("DROP VIRTUAL TABLE", drop);
}

void Run(Connection& connection, const CreateVirtualTable& create) {
  table::Transaction& transaction = WritingTransaction(connection);
  catalog::ViewDefinition view{.schema = SchemaFor(connection.Context(), create.name),
                               .name = create.name.Name().GetIdentifierName(),
                               .sql = create.text};
  const catalog::Snapshot::View old = transaction.Current()->FindView(view.schema, view.name);
  const bool is_taken = old || transaction.Current()->FindTable(view.schema, view.name);
  if (is_taken && create.if_not_exists) return;
  view.virtual_table = Serialize(Define(connection.Context(), create));
  if (is_taken && create.or_replace) {
    if (!old || old->virtual_table.empty()) throw NotVirtual(create.name);
    transaction.Drop(old->id);
  }
  transaction.CreateView(std::move(view));
}

void Run(Connection& connection, const DropVirtualTable& drop) {
  table::Transaction& transaction = WritingTransaction(connection);
  duckdb::QualifiedName name = drop.name;
  duckdb::Binder::BindSchemaOrCatalog(connection.Context(), name);
  const auto entry =
      duckdb::Catalog::GetEntry(connection.Context(), duckdb::EntryLookupInfo(duckdb::CatalogType::VIEW_ENTRY, name),
                                duckdb::OnEntryNotFound::RETURN_NULL);
  if (!entry) {
    if (drop.if_exists) return;
    throw Error(sqlstate::kUndefinedTable, "virtual table \"{}\" does not exist", name.Name().GetIdentifierName());
  }
  const catalog::Snapshot::View view =
      transaction.Current()->FindView(entry->ParentSchema().name.GetIdentifierName(), entry->name.GetIdentifierName());
  if (entry->ParentCatalog().GetName() != kDatabaseName || !view || view->virtual_table.empty()) throw NotVirtual(name);
  transaction.Drop(view->id);
}

}  // namespace fulmar::sql::virtual_tables
